import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose, expect_verdict, run_hello, set_number

pytestmark = pytest.mark.slow


def test_a_button_cures_the_wrong_stop_token(page, dashboard):
    page.goto(dashboard)
    button(page, "The wrong stop token").click()
    expect(page.locator(".si-finding").first).to_contain_text("<|im_end|>, which is not a stop token")
    expect(page.locator(".legendtext").filter(has_text="not a stop token")).to_contain_text("<|im_end|>")
    button(page, "Add it to the stop tokens: ends after 24 tokens").click()
    expect_verdict(page, "ended its turn with <|im_end|> after 24 tokens")
    expect(page.get_by_text("Nothing looks wrong")).to_be_visible()


def test_a_cut_answer_is_continued_and_measured(page, dashboard):
    page.goto(dashboard)
    set_number(page, "max_tokens", 3)
    button(page, "Run").click()
    button(page, "Continue for up to").click()
    expect(page.get_by_text("It needed 21 more tokens")).to_be_visible()
    expect_verdict(page, "after 3 tokens")
    button(page, "Set max_tokens to 24").click()
    expect_verdict(page, "ended its turn")


def test_a_loop_is_marked_and_a_button_runs_again_without_it(page, dashboard):
    page.goto(dashboard)
    button(page, "gpt2 loops").click()
    expect(page.locator(".st-key-ribbon .si-loop-start")).to_have_count(18)
    button(page, "Run with repetition_penalty").click()
    expect_verdict(page, "produced the stop token <|endoftext|> after 30 tokens")
    expect(page.locator(".si-loop")).to_have_count(0)


def test_selected_text_becomes_a_stop_sequence_that_the_sweep_and_engines_show(page, dashboard):
    run_hello(page, dashboard)
    page.locator(".st-key-ribbon .si-token").nth(10).select_text()
    button(page, 'Stop at " questions"').click()
    expect_verdict(page, "The stop sequence “ questions” ended the output after 11 tokens.")
    choose(page, "Stop sequences", "issue")
    page.get_by_role("tab", name="Sweep").click()
    expect(page.locator(".bartext").filter(has_text="“issue” ends it after 13 tokens")).to_be_visible()
    page.get_by_role("tab", name="Engines").click()
    expect(page.locator(".si-differs").first).to_contain_text("keeps the stop text")
    expect(page.get_by_test_id("stCode")).to_contain_text("stop_strings=[' questions', 'issue']")


def test_branches_are_listed_overlaid_and_switched(page, dashboard):
    run_hello(page, dashboard)
    button(page, "forbid <|im_end|>").click()
    expect(page.locator(".st-key-ribbon .si-forced")).to_have_text(" Do")
    page.locator(".st-key-ribbon .si-token").nth(2).click()
    button(page, "force <|im_end|>").click()
    expect_verdict(page, "The forced stop token <|im_end|> ended the output after 3 tokens.")
    expect(page.locator(".legendtext").filter(has_text="no EOS at 23")).to_be_attached()
    page.locator(".st-key-branches").get_by_role("button", name="Show").first.click()
    expect_verdict(page, "after 24 tokens")
