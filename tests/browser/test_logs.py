import gzip

import pytest
from playwright.sync_api import expect

from inspector.tutorial.example_log import example_log
from tests.browser.driving import button, expect_verdict

pytestmark = pytest.mark.slow


def test_from_an_uploaded_log_to_a_cut_call_to_a_run_in_inspect(page, dashboard, tmp_path):
    (log := tmp_path / "monday.jsonl").write_bytes(b"\n".join(gzip.decompress(example_log().content).splitlines()[:10]))
    page.goto(f"{dashboard}/logs")
    expect(page.locator(".si-headline")).to_contain_text("of 148 calls")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)  # by model and over time, both on a first visit
    page.locator("input[type=file]").set_input_files(log)
    expect(page.locator(".si-headline")).to_contain_text("3 of 10 calls (30.0%) did not finish")

    page.get_by_role("tab", name="Calls").click()
    page.get_by_role("combobox", name="Outcome").click()
    page.get_by_role("option", name="max_tokens").click()
    expect(page.get_by_text("3 calls. Choose one")).to_be_visible()
    page.locator(".dvn-scroller").click(position={"x": 40, "y": 52})
    expect(page.get_by_role("heading", name="Line 3")).to_be_visible()
    expect(page.get_by_text("max_tokens cut the answer short.")).to_be_visible()
    assert page.url == f"{dashboard}/logs"

    button(page, "Run it here").click()
    expect(page.get_by_role("heading", name="Line 3")).to_be_hidden()
    page.locator(".st-key-prompt_and_run").get_by_role("button", name="Run").first.click()
    expect_verdict(page, "token")
    assert "?" not in page.url
