from base64 import b64decode

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button

pytestmark = pytest.mark.slow

PAGES = ["Inspect", "Logs", "Compare", "Forecast", "Tokenizers", "Check model", "Training data", "Tour", "Saved"]


def expect_name_and_one_row(page):
    logo = page.locator(".stLogo:visible").first
    expect(logo).to_be_in_viewport(ratio=1)
    assert b">Stop Inspector</text>" in b64decode(logo.get_attribute("src").partition(",")[2])
    # A link that does not fit is hidden from roles, and moves to a menu.
    links = page.get_by_test_id("stTopNav").get_by_role("link")
    expect(links).to_have_text(PAGES)
    assert len({link.bounding_box()["y"] for link in links.all()}) == 1


def test_the_name_and_the_navigation_fit_with_the_sidebar_open_closed_or_absent(page, dashboard):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(dashboard)
    expect(button(page, "Run")).to_be_visible()
    expect_name_and_one_row(page)
    page.get_by_test_id("stSidebar").hover()
    page.get_by_test_id("stSidebarCollapseButton").get_by_role("button").click()
    expect(page.get_by_test_id("stHeaderLogo")).to_be_visible()
    page.wait_for_timeout(500)  # the sidebar slides away
    expect_name_and_one_row(page)
    page.goto(f"{dashboard}/check")
    expect_name_and_one_row(page)


def test_the_first_screen_leads_to_the_right_view(page, dashboard):
    page.goto(dashboard)
    page.get_by_role("link", name="Paste one response").click()
    expect(button(page, "Explain")).to_be_visible()
    page.goto(dashboard)
    page.get_by_role("link", name="Hold it against a baseline").click()
    expect(page.get_by_text("Using the built-in set")).to_be_visible()
    button(page, "With and without a bias").click()
    expect(page.get_by_text("With eos_bias +5, the stop token")).to_be_visible()
