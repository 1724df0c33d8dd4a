import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from inspector.storage.model_files import locate
from inspector.tutorial.small_models import SUGGESTED_MODELS
from tests.browser.driving import launch_chromium, serving

expect.set_options(timeout=90_000)


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="session")
def dashboard():
    for name in (*SUGGESTED_MODELS, "FacebookAI/xlm-roberta-base"):
        locate(name)  # or a page opened by its link would first ask to download them
    with serving() as url:
        yield url


@pytest.fixture
def page(browser):
    """A new visitor. The test fails if the page shows a traceback or its scripts throw."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
        assert (errors, page.get_by_test_id("stException").count()) == ([], 0)
