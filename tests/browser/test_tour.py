import pytest
from playwright.sync_api import expect

from inspector.common.progress import silent
from inspector.storage.model_files import locate
from inspector.tutorial.small_models import TOUR_MODELS
from tests.browser.driving import PROGRAM, button, expect_verdict, serving

pytestmark = pytest.mark.slow


def test_the_whole_tour_offline_after_warming(page, hello):
    for name in TOUR_MODELS:
        locate(name).fetch_weights(silent)
    caption, verdict = page.locator(".si-caption"), page.locator(".si-headline").first

    def go_on(number):
        page.wait_for_timeout(300)
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("heading")).to_contain_text(f"{number}/12")
        expect(caption).to_have_count(1)

    def type_in(label, text):
        page.get_by_role("textbox", name=label).fill(text)
        page.keyboard.press("Enter")

    with serving([*PROGRAM, "--warm", "--port"], HF_HUB_OFFLINE="1") as url:
        page.goto(url + "/tour")
        type_in("Type anything", "**Hello** there")
        expect(caption).to_contain_text("15 characters become 4 tokens")
        go_on(2)
        page.get_by_role("slider").press("ArrowRight")
        page.get_by_role("slider").blur()
        expect(caption).to_contain_text("At step 1 the best is “ capital”")
        expect(page.locator(".si-chosen")).to_contain_text("capital")
        go_on(3)
        expect(caption).to_contain_text(f"starts at rank {hello.steps[0].eos_rank:,}")
        page.get_by_text("Name three fruits.").click()
        expect(caption).to_contain_text("At step 64 it has rank 1")
        go_on(4)
        expect(verdict).to_contain_text(r"“\n” ended the output after 3 tokens")
        type_in("Stop sequence", "zebra")
        expect(verdict).to_contain_text("max_tokens cut")
        go_on(5)
        page.get_by_test_id("stSlider").click(position={"x": 60, "y": 45})
        expect(verdict).not_to_contain_text("after 48 tokens")
        expect(page.get_by_text("Grey tokens were never sent")).to_be_visible()
        go_on(6)
        expect(caption).to_contain_text("1 of these 2")
        page.get_by_test_id("stButtonGroup").get_by_text("<|endoftext|>").click()
        expect(caption).to_contain_text("2 of these 2")
        go_on(7)
        type_in("Type a sentence", "quantum flux")
        expect(caption).to_contain_text("loses 2 words")
        for number, fixed in ((8, "after 24 tokens"), (9, "after 65 tokens"), (10, "stop token <|endoftext|>")):
            go_on(number)
            expect(verdict).to_contain_text("max_tokens cut")
            page.get_by_text("Fix it").click()
            expect(verdict).to_contain_text(fixed)
        go_on(11)
        expect(page.locator(".si-text")).to_have_text("The capital of France is Paris.<|im_end|>")
        page.get_by_text("Fix it").click()
        expect(page.locator(".si-text")).to_have_text("The capital of France is Paris.")
        go_on(12)
        expect(verdict).to_contain_text("It ended inside a call to “get_weather”")
        page.get_by_text("Fix it").click()
        expect(caption).to_contain_text("the whole call, with finish_reason “tool_calls”")
        expect(button(page, "Next")).to_be_disabled()

        page.goto(url + "/tour?scene=8")
        page.get_by_text("Open this in Inspect").click()
        expect_verdict(page, "max_tokens cut the output after 64 tokens")
        expect(page.locator(".si-finding").first).to_contain_text("which is not a stop token")
