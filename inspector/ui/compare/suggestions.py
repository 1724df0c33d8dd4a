"""Settings for one model of a finished prompt set. They come from replay, so no model runs."""

import streamlit as st

from inspector.analysis.compare_models import Comparison
from inspector.analysis.suggest.suggested_settings import SuggestedSettings, Suggestion
from inspector.api.suggest import from_batch
from inspector.common.wording import escape, one_line
from inspector.storage.run_database import LONGEST_NAME
from inspector.trace.result import Status
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.resources import saved_runs
from inspector.ui.suggestion_panel import criterion_input, show_suggestions
from inspector.ui.text_elements import note, reporting

_KEY = "cmp_suggest"


def which_settings(recorded: Comparison) -> None:
    """`recorded` is the run as it was made, whatever the brakes on the page are now."""
    state = st.session_state
    whole = [n for n, batch in enumerate(recorded.batches) if batch.status is Status.WHOLE]
    if not whole:
        return
    if not state.get(f"{_KEY}_open"):
        about = "Find the stop sequences and max_tokens that save tokens and damage no answer. No model runs."
        opened = {f"{_KEY}_open": True}
        st.button("Which settings?", help=about, icon=":material/content_cut:", on_click=state.update, args=(opened,))
        return
    with st.container(border=True, key=_KEY), reporting():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            names = {f"{n + 1}. {one_line(recorded.request[n].label)}": recorded.batches[n] for n in whole}
            batch = names[st.selectbox("Settings for", list(names), width=320, key=f"{_KEY}_model")]
            criterion = criterion_input(_KEY)
            st.button("Close", type="tertiary", on_click=state.pop, args=(f"{_KEY}_open",))
        if criterion is None:
            note("Type the pattern that an intact answer holds, then Enter.")
            return
        if state.get(f"{_KEY}_inputs") != (batch, criterion):
            state[f"{_KEY}_inputs"] = batch, criterion

            def find(job: Job) -> None:
                job.result = from_batch(batch, criterion, progress=job.report)

            start_job(f"{_KEY}_job", find).wait(0.5)
        if result := outcome(state[f"{_KEY}_job"]):
            show_suggestions(result, _KEY, _apply)
            _save(result)


def _apply(suggestion: Suggestion) -> None:
    """This page has no stop tokens to set, but its stop sequences match a special token's spelling."""
    state = st.session_state
    in_force = state[f"{_KEY}_job"].result.stops_in_force
    state.cmp_stop = list(map(escape, dict.fromkeys([*in_force, *suggestion.stop, *suggestion.stop_tokens])))
    state.cmp_limit = suggestion.max_tokens


def _save(result: SuggestedSettings) -> None:
    with st.form(f"{_KEY}_save", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the suggestion", max_chars=LONGEST_NAME, key="suggestion_name", width=420)
        is_pressed = st.form_submit_button("Save suggestion", icon=":material/bookmark:")
    if is_pressed:
        if st.session_state.get(f"{_KEY}_saved") != (result, name):  # a double click must not make a second copy
            saved_runs().save(result, name)
            st.session_state[f"{_KEY}_saved"] = result, name
        note("It is listed under Saved, where everyone who uses this dashboard can open it.")
