"""Every page without a mouse. test_tour.py steps through the tour by its arrow keys."""

import pytest
from playwright.sync_api import expect

from inspector.tutorial.example_texts import TEXTS
from tests.browser.driving import button, expect_verdict
from tests.helpers import INSTRUCT

pytestmark = pytest.mark.slow


def tab_to(target, *keys):
    expect(target).to_be_visible()
    for _ in range(120):
        if target.evaluate("it => it.contains(document.activeElement)"):
            break
        target.page.keyboard.press("Tab")
    else:
        pytest.fail("Tab never reaches it")
    for key in keys:
        target.page.keyboard.press(key)


def test_a_run_a_branch_and_a_save(page, dashboard):
    page.goto(dashboard)
    tab_to(page.get_by_role("textbox", name="Prompt"), "Control+Enter")
    tab_to(page.get_by_role("group", name="Generated tokens"), "Home", "ArrowRight", "ArrowRight")
    tab_to(button(page, "force <|im_end|>"), "Enter")
    expect_verdict(page, "The forced stop token <|im_end|> ended the output after 3 tokens")
    tab_to(page.get_by_role("tab", name="Findings"), "End", "Enter")
    tab_to(page.get_by_role("textbox", name="Name"), "k", "Enter")
    expect(page.get_by_text("Saved. The address bar")).to_be_visible()
    tab_to(page.get_by_role("link", name="Saved"), "Enter")
    tab_to(button(page, "Delete"), "Enter")
    tab_to(button(page, "Delete for good"), "Enter")
    expect(page.get_by_text("None yet")).to_be_visible()


@pytest.mark.parametrize(
    "path",
    [f"compare?mode=A+prompt+set&count=2&model_1={INSTRUCT}&limit=3", "forecast?samples=4&cap=3"],
    ids=["compare", "forecast"],
)
def test_a_grid_opens_its_traces(page, dashboard, path):
    page.goto(f"{dashboard}/{path}")
    tab_to(button(page, "Run"), "Enter")
    expect(page.get_by_text("to see its trace")).to_be_visible()
    expect(page.get_by_test_id("stProgress")).to_have_count(0)
    tab_to(page.get_by_test_id("stDataFrame").locator("canvas").first)
    page.wait_for_timeout(1000)  # it takes no keys until it has drawn itself
    page.keyboard.press("ArrowRight")
    tab_to(page.get_by_role("link", name="Open in Inspect"), "Enter")
    expect_verdict(page, "after 3 tokens")


def test_tokenizers_a_model_check_and_training_data(page, dashboard):
    page.goto(f"{dashboard}/tokenizers")
    tab_to(button(page, "English"), "Enter")
    expect(page.get_by_role("textbox", name="Text")).to_have_value(TEXTS["English"])
    tab_to(page.get_by_role("spinbutton", name="max_tokens"), "ArrowDown")
    expect(page.locator(".si-headline")).to_contain_text("23 tokens")
    tab_to(page.get_by_role("link", name="Check model"), "Enter")
    tab_to(page.get_by_role("button", name="Check", exact=True), "Enter")
    expect(page.locator(".si-headline")).to_contain_text("<|im_end|>")
    tab_to(page.get_by_role("link", name="Training data"), "Enter")
    expect(page.locator(".si-headline")).to_contain_text("in 8 of 10")
    tab_to(page.get_by_role("spinbutton", name="Maximum length"), "ArrowUp")
    expect(page.locator(".si-headline")).to_contain_text("in 10 of 10")
