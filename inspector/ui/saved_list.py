"""The list of saved runs, and opening a result from a file."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from inspector.analysis.tracking.tracking_result import Tracking
from inspector.api.result_files import parse_result
from inspector.api.result_kinds import kind_of
from inspector.common.wording import count
from inspector.render.log_view import log_overview
from inspector.render.safe_html import safe
from inspector.render.tracking_view import checkpoints_table, tracking_chart, tracking_overview
from inspector.storage.run_database import SavedRun
from inspector.trace.result import Result
from inspector.ui import links
from inspector.ui.components import show_figure
from inspector.ui.logs.one_call import show_explanation
from inspector.ui.pickers import kept
from inspector.ui.resources import saved_runs
from inspector.ui.result_links import PAGE_OF_KIND, SAVED, link_to, page_link
from inspector.ui.suggestion_panel import show_suggestions
from inspector.ui.text_elements import note, reporting

LINK = links.Link("saved_", {"search": links.Setting(""), "page": links.within(1, 1, 10**9)})
_PER_PAGE = 40


def _show_tracking(tracking: Tracking, key: str) -> None:
    st.html(tracking_overview(tracking))
    if chart := tracking_chart(tracking):
        show_figure(chart, f"{key}_chart")
    st.html(checkpoints_table(tracking))


# A log's text never goes behind a link, and tracking and suggestions have no page of their own.
_SHOWN_HERE: dict[str, Callable[[Any, str], object]] = {
    "explanation": show_explanation,
    "log": lambda report, key: st.html(log_overview(report)),
    "suggestion": show_suggestions,
    "tracking": _show_tracking,
}


def listing() -> None:
    state = st.session_state
    if not (runs := saved_runs().list()):
        st.write("None yet. Any trace, comparison, forecast, check or audit can be saved on the page that made it.")
        st.page_link("pages/inspect.py", label="Inspect", icon=":material/search:")
        return
    wanted = st.text_input("Search by name, kind or model", width=420, **kept("saved_search")).casefold()
    found = [run for run in runs if wanted in f"{run.name}\n{run.kind}\n{run.model}".casefold()]
    pages = max(1, -(-len(found) // _PER_PAGE))
    page = state.saved_page = min(state.saved_page, pages)
    with st.container(horizontal=True, vertical_alignment="center"):
        note(f"{count(len(found), 'run')}, newest first." + (f" Page {page:,} of {pages:,}." if pages > 1 else ""))
        if pages > 1:
            st.button("Newer", on_click=LINK.fill, args=({"page": page - 1},), disabled=page == 1)
            st.button("Older", on_click=LINK.fill, args=({"page": page + 1},), disabled=page == pages)
    for run in found[(page - 1) * _PER_PAGE : page * _PER_PAGE]:
        _card(run)


def open_from_file() -> None:
    with st.expander("Open a result from a file"):
        if file := st.file_uploader("A result saved as JSON", key="saved_upload"):
            if st.session_state.get("saved_parsed", (None,))[0] != file.file_id:
                st.session_state.saved_parsed = file.file_id, parse_result(file.getvalue(), file.name)
            result: Result = st.session_state.saved_parsed[1]
            if (kind := kind_of(result).name) in _SHOWN_HERE:
                _SHOWN_HERE[kind](result, "upload")
            else:
                link_to(result, "upload", "Open it")


def _card(run: SavedRun) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"saved_{run.id}"):
        facts = " · ".join([run.kind, run.model, run.saved_at[:16].replace("T", " ") + " UTC", run.id])
        st.html(
            f'<div class="si-finding"><strong>{safe(run.name)}</strong><p>{safe(run.verdict)}</p>'
            f'<p class="si-note">{safe(facts)}</p></div>'
        )
        if run.kind in PAGE_OF_KIND:  # a later release may have added a kind
            page_link(run.kind, "Open", {SAVED: run.id})
        is_open = run.kind in _SHOWN_HERE and st.toggle("Open", key=f"open_{run.id}")
        if run.deletable:
            with st.popover("Delete", type="tertiary"):
                st.button("Delete for good", f"delete_{run.id}", on_click=_delete, args=(run.id,))
    if is_open:
        with reporting():
            _SHOWN_HERE[run.kind](saved_runs().open(run.id), f"opened_{run.id}")


def _delete(run_id: str) -> None:
    with reporting():
        saved_runs().delete(run_id)
