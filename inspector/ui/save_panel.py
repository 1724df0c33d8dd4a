"""Saving a result by name and downloading it, the same on every page."""

from typing import Any

import streamlit as st

from inspector.api.result_files import result_json
from inspector.api.result_kinds import kind_of
from inspector.common.errors import InspectorError
from inspector.hosting import sharing
from inspector.storage.run_database import LONGEST_NAME
from inspector.trace.result import Result
from inspector.ui.components import copy_text
from inspector.ui.pickers import DOWNLOAD
from inspector.ui.resources import saved_runs
from inspector.ui.result_links import Linkable
from inspector.ui.text_elements import alert, note, reporting

_DOWNLOAD_LABELS = {
    "trace": ("Trace as JSON", "Steps as CSV"),
    "comparison": ("Everything as JSON", "Rows as CSV"),
    "gate": ("Everything as JSON", "Prompts as CSV"),
    "tracking": ("Everything as JSON", "Checkpoints as CSV"),
    "forecast": ("Everything as JSON", "Samples as CSV"),
}
_OTHER_LABELS = ("Everything as JSON", "Findings as CSV")


def save_and_export(linkable: Linkable[Any], shown: Result) -> None:
    """`shown` is the result under the brakes now in force."""
    kind = kind_of(shown)
    with st.form(f"save_{kind.name}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", max_chars=LONGEST_NAME, key=f"{kind.name}_name", width=420)
        is_pressed = st.form_submit_button("Save run", icon=":material/bookmark:")
    try:
        if is_pressed:
            _save(linkable, shown, name)
        _state_note(linkable, shown)
    except InspectorError as error:
        alert(str(error))
    downloads(shown, kind.name)


def downloads(shown: Result, key: str) -> None:
    kind = kind_of(shown)
    _rerun_on_reconnect()
    as_json, as_csv = _DOWNLOAD_LABELS.get(kind.name, _OTHER_LABELS)
    with st.container(horizontal=True):
        st.download_button(
            as_json,
            lambda: result_json(shown),
            f"{kind.name}.json",
            "application/json",
            key=f"{key}_as_json",
            **DOWNLOAD,
        )
        st.download_button(
            as_csv, lambda: kind.csv(shown), f"{kind.name}.csv", "text/csv", key=f"{key}_as_csv", **DOWNLOAD
        )
        about = "One interactive file that opens offline."
        st.download_button(
            "Page as HTML",
            lambda: kind.html(shown),
            f"{kind.name}.html",
            "text/html",
            help=about,
            key=f"{key}_as_html",
            **DOWNLOAD,
        )
        copy_button(shown, key)


@st.fragment
def copy_button(shown: Result, key: str) -> None:
    """The report is written, and its script sent, only once the button is pressed."""
    about = "A short report to paste into an issue or a pull request. It quotes prompts and answers."
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Copy as Markdown", f"{key}_as_markdown", about, icon=":material/content_copy:"):
            with reporting():
                copy_text(shown.markdown(), f"{key}_copied")


@st.fragment(run_every="1d")
def _rerun_on_reconnect() -> None:
    """A restart kills the download buttons, and Streamlit redraws a page on reconnecting only if it has a timer."""


def _save(linkable: Linkable[Any], shown: Result, name: str) -> None:
    store = saved_runs()
    # A double click, or Save pressed again with nothing changed, must not make a second copy.
    is_repeat = linkable.saved_view == shown and (linkable.saved_id, name.strip()) in {it[:2] for it in store.list()}
    if not is_repeat:
        linkable.saved_id, linkable.saved_view = store.save(shown, name), shown


def _state_note(linkable: Linkable[Any], shown: Result) -> None:
    if linkable.is_saved and linkable.saved_view == shown:
        note("Saved. The address bar now links to it, and it is listed under Saved.")
    elif linkable.is_saved:
        note("The brakes have changed since this run was saved.")
    elif sharing.terms():
        note("Everyone who uses this dashboard can open a saved run.")
