import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose, expect_verdict, run_hello, serving, set_number
from tests.helpers import GPT2

pytestmark = pytest.mark.slow


def type_text(page, text):
    box = page.get_by_role("textbox", name="Text", exact=True)
    box.fill(text)
    box.press("Control+Enter")


def test_the_page_as_the_first_request_to_a_cold_server(page):
    with serving() as url:
        page.goto(url + "/tokenizers")
        expect(page.locator(".si-headline")).to_contain_text("24 tokens reach the end of the text in xlm")
        expect(page.get_by_role("link", name="Inspect")).to_be_visible()
        expect(page.locator(".si-aligned .si-mark")).to_have_count(3)

        type_text(page, "<img src=x> **a** {x}\nmore")
        choose(page, "Stop sequences", "}")
        expect(page.locator(".si-headline")).to_contain_text("flan-t5-small turns 3 of the 26 characters")
        expect(page.locator(".si-aligned .si-unknown").first).to_contain_text("<unk>")
        page.get_by_role("tab", name="Stop sequences").click()
        expect(page.locator(".si-differs")).to_contain_text("It can never fire")
        page.get_by_role("tab", name="Special and unknown").click()
        expect(page.get_by_role("tabpanel")).to_contain_text("“}” → “<unk>”")
        assert page.locator("[data-testid=stMain] img").count() == 0


def test_the_trace_and_its_settings_survive_a_visit(page, dashboard):
    run_hello(page, dashboard)
    set_number(page, "max_tokens", 7)
    expect_verdict(page, "after 7 tokens")
    page.get_by_role("link", name="Tokenizers").click()
    button(page, "Current trace").click()
    expect(page.get_by_role("textbox", name="Text", exact=True)).to_have_value("Hello! I'm here to help")
    page.get_by_role("link", name="Inspect").click()
    expect_verdict(page, "after 7 tokens")
    expect(page.get_by_role("spinbutton", name="max_tokens")).to_have_value("7")


def test_built_tokenizers_join_the_comparison(page, dashboard, tmp_path):
    page.goto(dashboard + "/tokenizers")
    page.get_by_role("tab", name="Build a tokenizer").click()
    panel = page.get_by_role("tabpanel")
    expect(panel).to_contain_text("5 documents, 4 separators")
    page.get_by_text("A separator after every document").click()
    expect(panel).to_contain_text("5 documents, 5 separators")
    panel.get_by_role("slider").press("Home")
    expect(panel).to_contain_text("No merges yet")

    (tmp_path / "corpus.txt").write_text("Le café.\r\n\r\nThe cat.", encoding="utf-16")
    page.locator("input[type=file]").set_input_files(tmp_path / "corpus.txt")
    expect(panel).to_contain_text("1 document, 1 separator")
    button(page, "Add both").click()
    type_text(page, "café quantum flux")
    expect(page.locator(".si-table tr").filter(has_text="your word-level").first.locator("td").nth(2)).to_have_text("2")


def test_a_swap_moves_the_ending_or_says_why_it_cannot(page, dashboard):
    page.goto(dashboard + "/tokenizers")
    page.get_by_role("tab", name="Swap a tokenizer").click()
    button(page, "Run").click()
    expect(page.locator(".si-card").first).to_contain_text("ended its turn with <|im_end|> after 24 tokens")
    expect(page.locator(".si-card").last).to_contain_text("no chat template; stops on <|endoftext|>")
    choose(page, "Served with", GPT2)
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("would be noise")
