import re

import pytest
from playwright.sync_api import expect

import inspector
from tests.browser.driving import button, expect_verdict, run_hello, set_number

pytestmark = pytest.mark.slow


def test_edits_add_no_history_entries(page, dashboard):
    run_hello(page, dashboard)
    for limit in (9, 8, 7):
        set_number(page, "max_tokens", limit)
        expect(page).to_have_url(re.compile(f"max_tokens={limit}"))
    page.go_back()
    assert page.url == "about:blank"


def test_back_returns_to_the_scene_that_was_left(page, dashboard, instruct):
    page.goto(dashboard + "/tour")
    for number in (2, 3):
        button(page, "Next").click()
        expect(page.get_by_role("heading")).to_contain_text(f"{number}/12")
    page.get_by_text("Open this in Inspect").click()
    expect_verdict(page, "after 24 tokens")
    set_number(page, "max_tokens", 5)
    expect_verdict(page, "after 5 tokens")
    page.go_back()
    expect(page.get_by_role("heading")).to_contain_text("3/12")
    page.go_forward()
    expect_verdict(page, "after 5 tokens")


def test_a_query_that_arrives_before_its_page_does_not_stay_on_the_entry_left(page, dashboard):
    page.goto(dashboard + "/tour?scene=2")
    page.wait_for_function("Object.hasOwn(history, 'pushState')")
    page.get_by_role("heading", name="2/12").click()
    page.evaluate("for (const path of ['/tour', '/']) history.pushState(null, '', path + '?max_tokens=7')")
    page.go_back()
    assert page.url.endswith("/tour?scene=2")


def test_back_returns_to_the_comparison_that_was_left(page, dashboard):
    page.goto(dashboard + "/compare?count=2&limit=9")
    button(page, "Run").click()
    expect(button(page, "Save run")).to_be_visible()
    cards = page.locator(".si-card").all_text_contents()
    page.get_by_role("link", name="Open in Inspect").first.click()
    expect_verdict(page, "after 8 tokens")
    page.go_back()
    expect(page.locator(".si-card")).to_have_text(cards)
    page.reload()
    expect(page.locator(".si-card")).to_have_text(cards)


def test_the_shortcut_runs_what_was_just_typed_and_a_double_click_saves_once(page, dashboard):
    page.goto(dashboard + "/?tab=Save+and+export")
    page.get_by_role("textbox", name="Prompt").fill("What is the capital of France?")
    page.keyboard.press("Control+Enter")
    expect_verdict(page, "tokens")
    assert "after 8 tokens" in page.locator(".st-key-verdict").text_content()
    page.get_by_role("textbox", name="Name").fill("twice")
    button(page, "Save run").dblclick(delay=60)
    expect(page.get_by_text("Saved. The address bar")).to_be_visible()
    page.wait_for_timeout(1000)
    (run,) = (run for run in inspector.SavedRuns().list() if run.name == "twice")
    inspector.SavedRuns().delete(run.id)
