"""The Inspect page's "Why here?": which parts of the prompt push EOS up or down at the selected step."""

from dataclasses import dataclass, field
from functools import cached_property

import streamlit as st

from inspector.analysis.attribution import Attribution, default_step
from inspector.common.errors import InspectorError
from inspector.hosting import sharing
from inspector.render.attribution_view import view_data
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.ui.components import attribution_view
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.jobs import Job, follow
from inspector.ui.resources import loaded_choice
from inspector.ui.text_elements import alert, note

_MOST_KEPT = 8
_INVITATION = "Leaves out each part of the prompt in turn, to show which ones push EOS up or down."


@dataclass
class _Kept:
    attribution: Attribution

    @cached_property
    def data(self) -> str:
        return view_data(self.attribution)


@dataclass
class Measurements:
    """One visitor's latest attributions, so that going back to a branch shows its own again."""

    kept: list[_Kept] = field(default_factory=list)
    job: Job | None = None
    asked_about: Trace | None = None
    problem: str | None = None

    def measure(self, trace: Trace, step: int | None = None) -> None:
        choice = loaded_choice(trace) or sharing.as_hosted(trace.exact_model)

        def work(job: Job) -> None:
            with job.model(choice) as model:
                try:
                    job.result = model.attribute(trace, step, progress=job.report)
                except InspectorError as error:
                    job.result = error.partial
                    raise

        if self.job:
            self.job.cancel()
        self.job, self.asked_about, self.problem = Job(work), trace, None

    def settle(self) -> None:
        if not (self.job and self.job.finished):
            return
        job, self.job = self.job, None
        self.problem = job.problem
        if job.result and job.result.parts:
            self.kept = [_Kept(job.result), *self.kept][:_MOST_KEPT]
        elif not job.problem:
            self.problem = f"{job.why_stopped or ''} No part of the prompt was measured.".strip()

    def kept_for(self, trace: Trace) -> _Kept | None:
        return next((it for it in self.kept if not it.attribution.mismatch(trace)), None)


def section(workspace: Workspace, trace: Trace) -> None:
    measurements: Measurements = st.session_state.setdefault("measurements", Measurements())
    measurements.settle()
    kept, obstacle = measurements.kept_for(trace), _obstacle(trace)
    with st.container(key="why_here", gap="xsmall", border=bool(kept)):
        if measurements.job:
            if not follow(measurements.job):
                st.rerun()
            return
        if measurements.problem and measurements.asked_about is trace:
            alert(measurements.problem)
        if kept:
            _view(workspace, trace, measurements, kept)
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Why here?", on_click=measurements.measure, args=(trace,), disabled=bool(obstacle))
            mismatch = measurements.kept[0].attribution.mismatch(trace) if measurements.kept else None
            note(obstacle or (f"The last measurement {mismatch}, so it is not shown." if mismatch else _INVITATION))


def _obstacle(trace: Trace) -> str | None:
    if not (trace.model.capabilities.scores_answers and trace.model.capabilities.reloads):
        return trace.model.cannot("score this output after another prompt")
    if trace.prompt.is_ids:
        return "A prompt of token ids has no sentences to leave out."
    return None if trace.stop_ids else "No stop token is in force, so there is no EOS to measure."


def _view(workspace: Workspace, trace: Trace, measurements: Measurements, kept: _Kept) -> None:
    attribution = kept.attribution

    def run_without(index: int) -> None:
        part = attribution.parts[index]
        workspace.branch_with_prompt(f"Without {part.name}", attribution.prompt_without(part))

    closest_is = "where it ended" if trace.ending.reason is Reason.STOP_TOKEN else "where it came closest to ending"
    attribution_view(
        kept.data,
        "why_view",
        closest=(default_step(trace), closest_is),
        last_step=trace.ending.tokens - 1,
        measured_at=attribution.step,
        is_whole=attribution.is_whole,
        on_without=run_without,
        on_measure=lambda step: measurements.measure(trace, step),
    )
    if not attribution.is_whole:
        with st.container(horizontal=True, vertical_alignment="center"):
            note(attribution.shortfall)
            if attribution.status is not Status.WHOLE:
                st.button("Measure again", on_click=measurements.measure, args=(trace,), type="tertiary")
