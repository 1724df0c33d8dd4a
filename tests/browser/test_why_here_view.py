import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, set_number

pytestmark = pytest.mark.slow


def test_the_prompt_is_tinted_for_the_selected_token_and_a_click_runs_it_without_a_part(page, dashboard):
    page.goto(dashboard)
    set_number(page, "max_tokens", 12)
    page.locator("textarea:visible").last.fill("What is the capital of France? Explain in <b>detail</b>, at length.")
    button(page, "Run").click()
    button(page, "Why here?").click()
    lead = page.locator(".si-why-lead")
    expect(lead).to_contain_text("Without “Explain in <b>detail</b>, at length.”, EOS here would be")
    expect(lead).to_contain_text("Step 7,")
    expect(page.locator(".si-why-text .si-down")).to_contain_text("<b>detail</b>")

    page.locator(".si-ribbon .si-token").nth(2).click()
    expect(lead).to_contain_text("Step 2,")
    button(page, "Go to step 7").click()
    page.locator(".si-why-text .si-down").click()
    expect(page.locator(".st-key-branches")).to_contain_text("Without “Explain in <b>detail</b>")
    expect(page.get_by_text("belongs to another trace")).to_be_visible()
