import csv

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose, download, expect_verdict, set_number

pytestmark = pytest.mark.slow


def click_cell(page, x, row):
    """The grid is a canvas. Its first data row lies under a header of the same height."""
    grid = page.get_by_test_id("stDataFrame")
    grid.scroll_into_view_if_needed()
    place = {"x": grid.bounding_box()["width"] * x, "y": 33 * (row + 1.5)}
    grid.hover(position=place)
    page.wait_for_timeout(1000)  # it takes no clicks until it has drawn itself
    grid.click(position=place, delay=100)
    page.get_by_role("link", name="Open in Inspect").click()


def test_one_prompt_then_a_finished_answer(page, dashboard, hello, tmp_path):
    page.goto(dashboard + "/compare")
    set_number(page, "max_tokens", 24)
    button(page, "Run").click()
    cards = page.locator(".si-card")
    expect(cards).to_have_count(3)
    expect(cards.first).to_contain_text("ended its turn with <|im_end|> after 8 tokens")
    expect(cards.last).to_contain_text("max_tokens cut")
    choose(page, "Stop sequences", r"\n")
    expect(cards.last).to_contain_text("The stop sequence")

    hello.save(tmp_path / "hello.json")
    page.get_by_text("Add saved traces").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "hello.json")
    expect(cards.last).to_contain_text("hello.json")
    expect(page.locator(".legendtext")).to_have_count(4)
    assert "hello.json" in download(page, "Page as HTML").read_text()

    page.get_by_text("A finished answer").click()
    expect(page.get_by_role("textbox", name="Finished answer")).to_be_visible()
    button(page, "Run").click()
    expect(cards).to_have_count(3)
    expect(page.locator(".si-headline")).to_contain_text("SmolLM2-135M-Instruct would stop")


def test_a_prompt_set_survives_a_failing_model_and_opens_its_cells(page, dashboard, tmp_path):
    page.goto(dashboard + "/compare")
    choose(page, "Model 2", "./no/such/model")
    set_number(page, "max_tokens", 12)
    page.get_by_text("A prompt set").click()
    (tmp_path / "set.csv").write_text("Id;Prompt\r\n1;What is the capital of France?\r\n2;=1+1\r\n", encoding="cp1252")
    page.locator("[data-testid=stMain] input[type=file]").set_input_files(tmp_path / "set.csv")
    expect(page.get_by_text("Using 2 prompts")).to_be_visible()
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("no folder")
    rows = list(csv.DictReader(download(page, "Rows as CSV").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert (len(rows), rows[1]["prompt"], rows[0]["tokens"]) == (6, "'=1+1", "8")
    click_cell(page, 0.62, 0)
    expect_verdict(page, "after 8 tokens")


def test_a_forecast_says_what_it_cannot_tell_and_samples_on(page, dashboard):
    page.goto(dashboard + "/forecast")
    set_number(page, "Samples", 12)
    set_number(page, "Maximum tokens per sample", 6)
    button(page, "Run").click()
    expect(page.locator(".si-headline")).to_contain_text("of 12 samples finished, too few to name a limit")
    button(page, "Sample longer, to 12").click()
    expect(button(page, "Sample longer, to 24")).to_be_visible()

    choose(page, "Stop sequences", " ")
    set_number(page, "Maximum tokens per sample", 20)
    button(page, "Run").click()
    button(page, "Sample more, to 29").click()
    expect(page.locator(".si-headline")).to_contain_text("lets 90% of answers finish")
    expect(button(page, "Sample more, to 59")).to_be_visible()
    click_cell(page, 0.5, 1)
    expect_verdict(page, "The stop sequence")
