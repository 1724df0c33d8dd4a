import json
import shutil

import pytest
from playwright.sync_api import expect

from inspector.storage.model_files import locate
from tests.browser.driving import button, choose, download, set_number
from tests.helpers import INSTRUCT

pytestmark = pytest.mark.slow


def test_check_offers_the_corrected_file(page, dashboard, tmp_path):
    page.goto(dashboard + "/check")
    page.get_by_text("Score the weights too").click()
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_text("The weights do produce <|im_end|>")).to_be_visible()

    folder = shutil.copytree(locate(INSTRUCT).folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    (folder / "generation_config.json").write_text('{"eos_token_id": 0}')
    choose(page, "A Hugging Face name", str(folder))
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator(".si-headline")).to_contain_text("which is not a stop token")
    expect(page.get_by_role("alert")).to_contain_text("cannot be loaded")
    assert json.loads(download(page, "Download it").read_text()) == {"eos_token_id": [0, 2]}


def test_the_audit_follows_its_settings_and_an_upload(page, dashboard, tmp_path):
    page.goto(dashboard + "/training")
    headline = page.locator(".si-headline")
    expect(headline).to_contain_text("8 of 10 examples")
    expect(page.locator(".st-key-example del").first).to_be_visible()
    set_number(page, "Maximum length", 200)
    expect(headline).to_contain_text("10 of 10 examples")
    page.get_by_text("DataCollatorForLanguageModeling").click()
    expect(headline).to_contain_text("It is masked in 10")
    expect(page.locator(".st-key-example .si-unsent").last).to_have_text("<|im_end|>")

    (tmp_path / "data.csv").write_text("Text\n<img src=x> **a**\n")
    page.locator("input[type=file]").set_input_files(tmp_path / "data.csv")
    expect(headline).to_contain_text("It is missing in 1")
    expect(page.locator(".st-key-example")).to_contain_text("<img src=x> **a**")


def test_the_ribbon_opens_at_each_cut(page, dashboard, tmp_path):
    rows = [{"text": text} for text in ("a", "one " * 9000, "b", "two " * 9000)]
    (tmp_path / "long.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    page.set_viewport_size({"width": 1400, "height": 1200})
    page.goto(dashboard + "/training?length=8500")
    expect(page.locator(".si-headline")).to_contain_text("10 of 10 examples")
    page.locator("input[type=file]").set_input_files(tmp_path / "long.jsonl")
    cut = page.locator(".st-key-example .si-token:has(.si-mark)")
    expect(cut).to_contain_text("one")
    expect(cut).to_be_in_viewport()
    page.locator(".st-key-example .si-ribbon").evaluate("strip => strip.scrollTop = 0")
    button(page, "Next cut row").click()
    expect(page.get_by_role("spinbutton", name="Line")).to_have_value("7")
    expect(cut).to_contain_text("two")
    expect(cut).to_be_in_viewport()


def test_fine_tuning_twice(page, dashboard):
    page.goto(dashboard + "/training")
    expect(page.locator(".si-headline")).to_be_visible()
    button(page, "Fine-tune twice").click()
    expect(page.locator(".si-card").first).to_contain_text("produced the stop token", timeout=180_000)
    expect(page.locator(".si-card").last).to_contain_text("max_tokens cut")
