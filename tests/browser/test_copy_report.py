import pytest
from playwright.sync_api import expect

from tests.browser.driving import button

pytestmark = pytest.mark.slow

# What a page that is served over plain HTTP to another machine has.
WITHOUT_CLIPBOARD = "delete Navigator.prototype.clipboard"


@pytest.mark.parametrize("is_secure", [True, False])
def test_a_report_is_copied_and_can_be_pasted(page, dashboard, is_secure):
    if not is_secure:
        page.add_init_script(WITHOUT_CLIPBOARD)
    page.goto(f"{dashboard}/logs?view=one")
    button(page, "Copy as Markdown").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    box = page.get_by_role("textbox").first
    box.press("ControlOrMeta+A")
    box.press("ControlOrMeta+V")
    assert box.input_value().startswith("### Explained call\n\n**")
