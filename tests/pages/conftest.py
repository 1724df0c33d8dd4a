"""The real pages, run by Streamlit's own test harness with no browser."""

from urllib.parse import parse_qs

import pytest
from streamlit.testing.v1 import AppTest

from inspector.ui import components
from inspector.ui.resources import import_libraries
from tests.helpers import ROOT
from tests.pages.visiting import Visitor


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Opens a page as a new visitor, with a query string or with another visitor's address."""
    monkeypatch.setenv("STOP_INSPECTOR_DATA", str(tmp_path))
    import_libraries()  # or the page starts this in a thread, and a later fixture meets a half-imported library

    def open_page(page="inspect", query="", **parameters):
        components._component.clear()  # each AppTest has a registry of its own
        app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
        if page != "inspect":
            app.switch_page(f"pages/{page}.py")
        app.query_params.update(parse_qs(query, keep_blank_values=True) if isinstance(query, str) else query)
        app.query_params.update({name: str(value) for name, value in parameters.items()})
        return Visitor(app).settle()

    return open_page
