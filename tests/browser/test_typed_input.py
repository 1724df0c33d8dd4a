"""What is typed is what runs."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose, download, expect_verdict, run_hello, serving
from tests.helpers import BASE, GPT2

pytestmark = pytest.mark.slow


def test_a_model_is_taken_as_typed_with_or_without_enter(page, dashboard):
    page.goto(dashboard + "/?model=./bad&max_tokens=2")
    box = page.get_by_role("textbox", name="Model")
    box.select_text()
    box.press_sequentially("./bad-fixed", delay=30)
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("There is no folder ./bad-fixed,")
    page.locator(".st-key-model_suggested button:visible").click()
    page.get_by_role("menuitem", name=GPT2, exact=True).click()
    expect(box).to_have_value(GPT2)


def test_a_list_takes_what_is_typed_and_not_its_first_match(page, dashboard, instruct):
    run_hello(page, dashboard)
    for token in ("end", "<"):
        choose(page, "Stop tokens", token)
        expect(page.locator(".legendtext").first).to_contain_text(f"id {instruct.find_token(token).token_id}>")
    page.goto(dashboard + "/forecast?models=")
    choose(page, "Models", BASE)
    expect(page).to_have_url(f"{dashboard}/forecast?models={BASE.replace('/', '%2F')}")


def test_downloads_work_in_a_tab_left_open_over_a_restart(page):
    with serving() as url:
        run_hello(page, url + "/?tab=Save+and+export")
        expect(button(page, "Trace as JSON")).to_be_visible()
    with serving(port=int(url.rpartition(":")[2])):
        expect(button(page, "Cancel")).to_be_visible()
        expect_verdict(page, "after 24 tokens")
        assert download(page, "Trace as JSON").stat().st_size > 10_000
