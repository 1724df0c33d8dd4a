"""The list of saved runs."""

import streamlit as st

from inspector.common.wording import count
from inspector.render.safe_html import safe
from inspector.storage.run_database import SavedRun
from inspector.ui import links
from inspector.ui.inspect.arrival import SAVED
from inspector.ui.pickers import kept
from inspector.ui.resources import saved_runs
from inspector.ui.text_elements import note, reporting

LINK = links.Link("saved_", {"search": links.Setting("")})
_SHOWN = 40


def listing() -> None:
    if not (runs := saved_runs().list()):
        st.write("None yet. On the Inspect page, run a model and then open **Save and export**.")
        st.page_link("pages/inspect.py", label="Inspect", icon=":material/search:")
        return
    wanted = st.text_input("Search by name or model", width=420, **kept("saved_search")).casefold()
    found = [run for run in runs if wanted in f"{run.name}\n{run.model}".casefold()]
    note(f"{count(len(found), 'run')}, newest first." + f" The first {_SHOWN} are shown." * (len(found) > _SHOWN))
    for run in found[:_SHOWN]:
        _card(run)


def _card(run: SavedRun) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"saved_{run.id}"):
        when = run.saved_at[:16].replace("T", " ")
        st.html(
            f'<div class="si-finding"><strong>{safe(run.name)}</strong><p>{safe(run.verdict)}</p>'
            f'<p class="si-note">{safe(run.model)} · {safe(when)} UTC · {safe(run.id)}</p></div>'
        )
        st.page_link("pages/inspect.py", label="Open", icon=":material/search:", query_params={SAVED: run.id})
        if run.deletable:
            with st.popover("Delete", type="tertiary"):
                st.button("Delete for good", f"delete_{run.id}", on_click=_delete, args=(run.id,))


def _delete(run_id: str) -> None:
    with reporting():
        saved_runs().delete(run_id)
