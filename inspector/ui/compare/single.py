"""Models side by side on one prompt, generating or scoring a given answer."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from inspector.analysis.diagnosis import diagnose
from inspector.analysis.patterns import STOPPED
from inspector.analysis.readiness import readiness
from inspector.analysis.survey import Survey
from inspector.core.rules import Reason
from inspector.core.settings import Brakes
from inspector.core.trace import Trace
from inspector.core.trace_file import parse_trace
from inspector.core.wording import listed
from inspector.ui.eos_chart import eos_axes, eos_lines
from inspector.ui.figures import series_line, show_chart
from inspector.ui.markup import headline, note, reporting
from inspector.ui.pickers import kept
from inspector.ui.trace_card import trace_card

Named = tuple[str, Trace]


def generated(surveys: Sequence[Survey], brakes: Brakes) -> None:
    saved: dict[str, Trace] = st.session_state.get("cmp_saved", {})
    named = [(survey.name, trace) for survey in surveys for trace in survey.traces(brakes).values()]
    named += [(name, it.with_brakes(replace(brakes, stop_tokens=it.brakes.stop_tokens))) for name, it in saved.items()]
    if not named:
        return
    stopped = [name for name, trace in named if trace.ending.reason in STOPPED]
    others = [name for name, trace in named if trace.ending.reason not in STOPPED]
    sentence = f"{listed(stopped)} stopped before any limit; {listed(others)} did not."
    if not (stopped and others):
        sentence = "Every output stopped before any limit." if stopped else "No output stopped before its limit."
    unrecorded = any(trace.ending.reason is Reason.UNRECORDED for _, trace in named)
    headline(named[0][1].ending.reason, sentence, "Some need more steps for these brakes: press Run." * unrecorded)
    for number, (name, trace) in enumerate(named):
        trace_card(name, trace, f"compare_{number}", findings=diagnose(trace))
    _curves(named, "generated")


def scored(surveys: Sequence[Survey]) -> None:
    named = [(survey.name, trace) for survey in surveys for trace in survey.traces().values()]
    if not named:
        return
    ready = [name for name, trace in named if readiness(trace).end_rank == 1]
    sentence = f"{listed(ready) if ready else 'No model'} would stop at the end of this answer."
    headline(
        Reason.STOP_TOKEN, sentence, "Nothing is generated: each model scores the same text. Greener: EOS was closer."
    )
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
    default = "character" if key == "scored" else "token"
    unit = st.segmented_control(
        "Line up by", ["token", "character"], default=default, required=True, **kept(f"cmp_unit_{key}")
    )
    lines = []
    for index, (name, trace) in enumerate(named):
        steps = trace.steps[: trace.ending.tokens]
        x = [step.offset if unit == "character" else number for number, step in enumerate(steps)]
        lines += eos_lines(trace, name, series_line(index), x)
    axes = eos_axes(max(trace.model.vocab_size for _, trace in named), f"{unit}s before the step")
    show_chart(lines, axes, f"curves_{key}", 340, "EOS rank and probability of each model")
