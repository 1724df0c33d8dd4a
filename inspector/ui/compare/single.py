"""Models side by side on one prompt, generating or scoring a given answer."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from inspector.analysis.readiness import readiness
from inspector.common.wording import listed
from inspector.findings.trace import diagnose
from inspector.render.eos_chart import Named, eos_curves
from inspector.render.html_export import side_by_side_html
from inspector.render.model_comparison import generated_headline, scored_headline
from inspector.storage.result_file import parse_trace
from inspector.trace.batch import Survey
from inspector.trace.settings import Brakes
from inspector.trace.trace import Trace
from inspector.ui.components import show_figure
from inspector.ui.pickers import html_download, kept
from inspector.ui.text_elements import note, reporting
from inspector.ui.trace_card import trace_card


def generated(surveys: Sequence[Survey], brakes: Brakes) -> None:
    saved: dict[str, Trace] = st.session_state.get("cmp_saved", {})
    named = [(survey.name, trace) for survey in surveys for trace in survey.traces(brakes).values()]
    named += [(name, it.with_brakes(replace(brakes, stop_tokens=it.brakes.stop_tokens))) for name, it in saved.items()]
    if not named:
        return
    st.html(generated_headline(named))
    for number, (name, trace) in enumerate(named):
        trace_card(name, trace, f"compare_{number}", findings=diagnose(trace))
    _curves(named, "generated")


def scored(surveys: Sequence[Survey]) -> None:
    named = [(survey.name, trace) for survey in surveys for trace in survey.traces().values()]
    if not named:
        return
    st.html(scored_headline(named))
    for number, (name, trace) in enumerate(named):
        trace_card(name, trace, f"scored_{number}", sentence=readiness(trace).sentence)
    _curves(named, "scored")


def saved_traces() -> None:
    state = st.session_state
    saved = state.setdefault("cmp_saved", {})

    def take_upload() -> None:
        for file in state.cmp_upload:
            with reporting():
                saved[file.name] = parse_trace(file.getvalue(), file.name)

    with st.expander("Add saved traces"):
        st.file_uploader("Trace files", accept_multiple_files=True, key="cmp_upload", on_change=take_upload)
        if (bench := state.get("bench")) and bench.trace:
            st.button("Add the trace from Inspect", on_click=saved.update, args=({"From Inspect": bench.trace},))
        if saved:
            note(f"Added: {listed(saved)}.")
            st.button("Remove them", on_click=saved.clear)


def _curves(named: Sequence[Named], key: str) -> None:
    unit = (
        st.segmented_control("Line up by", ["token", "character"], required=True, **kept(f"cmp_unit_{key}")) or "token"
    )
    show_figure(eos_curves(named, unit), f"curves_{key}")
    html_download(lambda: side_by_side_html(named, scored=key == "scored"), "comparison.html")
