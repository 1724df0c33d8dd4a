"""Suggested settings on a page: what counts as intact, the result, and its settings to paste."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from inspector.analysis.suggest.intactness import Criterion
from inspector.analysis.suggest.suggested_settings import SuggestedSettings, Suggestion
from inspector.api.result_files import result_json
from inspector.api.result_kinds import kind_of
from inspector.render.suggestion_view import other_cuts, suggestion_overview
from inspector.ui.pickers import DOWNLOAD, kept
from inspector.ui.save_panel import copy_button
from inspector.ui.text_elements import note

_OWN_TURN, _JSON, _PATTERN = _CRITERIA = ("Keeps its own turn", "Is JSON", "Matches a pattern")


def criterion_input(key: str) -> Criterion | None:
    """None while the pattern is still to be typed."""
    chosen = st.segmented_control(
        "An intact answer", _CRITERIA, default=_OWN_TURN, required=True, **kept(f"{key}_intact")
    )
    if chosen != _PATTERN:
        return Criterion(expect_json=chosen == _JSON)
    pattern = st.text_input("Regular expression", placeholder=r"Action: \w+\[.+\]", width=320, **kept(f"{key}_pattern"))
    return Criterion(must_match=pattern) if pattern else None


def show_suggestions(result: SuggestedSettings, key: str, apply: Callable[[Suggestion], None] | None = None) -> None:
    st.html(suggestion_overview(result))
    if not result.suggestions:
        return
    if others := other_cuts(result):
        with st.expander("The other cuts"):
            st.html(others)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choices = {f"Alternative {number}" if number else "Best": it for number, it in enumerate(result.suggestions)}
        name = st.segmented_control(
            "Settings", list(choices), default="Best", required=True, key=f"{key}_of_{len(choices)}"
        )
        chosen = choices[name or "Best"]
        target = st.selectbox("To paste into", list(chosen.settings), width=180, key=f"{key}_target")
        if apply:
            st.button("Apply to the brakes", f"{key}_apply", on_click=apply, args=(chosen,), icon=":material/done:")
    if snippet := chosen.settings.get(target):
        st.code(snippet.code, snippet.language)
        note(" ".join(snippet.caveats))
    kind = kind_of(result)
    with st.container(horizontal=True):
        files = {"JSON": (result_json, "application/json"), "HTML": (kind.html, "text/html")}
        for form, (write, mime) in files.items():
            file = f"suggestion.{form.lower()}"
            st.download_button(
                f"Suggestion as {form}", partial(write, result), file, mime, key=f"{key}_{form}", **DOWNLOAD
            )
        copy_button(result, key)
