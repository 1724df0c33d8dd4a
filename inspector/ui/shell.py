"""What surrounds every page: the name, the navigation and the style sheet."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from inspector.hosting.startup import is_unguarded
from inspector.render.safe_html import asset, style_sheet
from inspector.ui import links
from inspector.ui.components import run_scripts
from inspector.ui.resources import import_ahead

_HOME = "home"
_PAGES = {
    "inspect": ("Inspect", _HOME),
    "logs": ("Logs", "logs"),
    "compare": ("Compare", "compare"),
    "forecast": ("Forecast", "forecast"),
    "tokenizers": ("Tokenizers", "tokenizers"),
    "check": ("Check model", "check"),
    "training": ("Training data", "training"),
    "tour": ("Tour", "tour"),
    "saved": ("Saved", "saved"),
}
_ROUTED = "routed_by_app"


def navigate(root: Path) -> None:
    st.set_page_config(page_title="Stop Inspector", page_icon="🛑", layout="wide", initial_sidebar_state=335)
    if is_unguarded():
        st.error("Other machines can reach this server. Start it with `stop-inspector --share`, or from `app.py`.")
        st.stop()
    pages = [
        st.Page(root / "pages" / f"{name}.py", title=title, url_path=path, default=path == _HOME)
        for name, (title, path) in _PAGES.items()
    ]
    # The default page is served at "/" only, so a hidden twin answers to its name.
    twin = st.Page(
        lambda: st.switch_page(pages[0], query_params=links.current()), url_path="inspect", visibility="hidden"
    )
    page = st.navigation([*pages, twin], position="top")
    st.logo(asset("logo.svg"))
    st.html(style_sheet())
    run_scripts("history", "commit_typing")
    st.session_state[_ROUTED] = True
    page.run()
    import_ahead()


def enter(page_file: str) -> None:
    """Every page calls this first: a cold server runs a page in `pages/` without going through app.py."""
    if not st.session_state.get(_ROUTED):
        navigate(Path(page_file).parent.parent)
        st.stop()


def lazy_tabs(key: str, contents: dict[str, Callable[[], None]]) -> None:
    """Only the open tab is computed."""
    for tab, draw in zip(st.tabs(list(contents), key=key, on_change="rerun"), contents.values(), strict=True):
        if tab.open:
            with tab:
                draw()
