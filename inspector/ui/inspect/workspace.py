"""One visitor's work on the Inspect page: the trace in view, the run under way, and the last problem."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

import streamlit as st

from inspector.common.errors import InspectorError
from inspector.common.progress import silent
from inspector.findings.finding import Fix
from inspector.hosting import sharing
from inspector.render.step_scores import panel_data
from inspector.storage.result_file import parse_trace
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.settings import Brakes
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.ui.inspect import form
from inspector.ui.jobs import Job
from inspector.ui.links import with_way_ahead
from inspector.ui.resources import pool_if_started

if TYPE_CHECKING:
    from inspector.api.model import Model


Outcome = Literal["new run", "extension", "branch"]

_MOST_BRANCHES = 8


@dataclass
class Run:
    """What a job leaves behind, filled in from its thread."""

    outcome: Outcome = "new run"
    choice: ModelChoice | None = None
    recording: Recording | None = None


class Bench:
    def __init__(self) -> None:
        self.branches: list[Trace] = []
        """The run and its branches, of which one is in view."""
        self.shown = 0
        self.job: Job | None = None
        self.run = Run()
        self.problem: str | None = None
        self.brake_problem: str | None = None
        self.focus = ("", 0)
        self.saved_as: str | None = None
        """The id of the saved run whose steps are in view."""
        self._panel: str | None = None
        self._asked: ModelChoice | None = None
        """The model in view as it was typed. A server or a folder may go by another name in the trace."""

    @property
    def trace(self) -> Trace | None:
        return self.branches[self.shown] if self.branches else None

    def named_branches(self) -> list[tuple[str, Trace]]:
        return [(_branch_name(trace), trace) for trace in self.branches]

    def start_run(self, choice: ModelChoice | None = None, **changes: Any) -> None:
        with self.reporting():
            asked, prompt, options = form.read_request(self.trace, self._asked)
            self._start("new run", choice or asked, lambda model: model.start(prompt, **options | changes))

    def start_example(self, name: str) -> None:
        st.session_state.update(form.defaults() | form.EXAMPLES[name])
        self.start_run()

    def go_on(self) -> None:
        """Generate the steps that the brakes in force still lack. A server has to start again."""
        if self.trace and self.trace.model.server:
            form.show_settings(self.trace)
            self.start_run()
            return
        self._continue("extension", lambda model, trace: model.start_extension(trace, overrun=form.OVERRUN))

    def branch(self, step: int, token_id: int | None) -> None:
        """Force a token at this step, or with None forbid EOS there."""
        options: Any = {"forbid_eos": token_id is None, "overrun": form.OVERRUN}
        self._continue("branch", lambda model, trace: model.start_branch(trace, step, token_id, **options))

    def switch(self, index: int) -> None:
        self.shown, self.saved_as = index, None
        self._show(self.branches[index])

    def apply(self, fix: Fix) -> None:
        if fix.run_on:
            self._continue("extension", lambda model, trace: model.start_running_on(trace, fix.run_on))
        elif self.trace and form.show_fix(self.trace, fix.settings):
            self.start_run(self._choice_for(self.trace))

    def open_file(self, name: str, content: bytes) -> None:
        with self.reporting():
            self.open(parse_trace(content, name))

    def open(self, trace: Trace) -> None:
        if self.job:
            self.job.cancel()
        self.job = None
        form.show_settings(trace)
        self.branches, self._asked = [trace], None
        self.switch(0)

    def settle(self) -> None:
        """Take in a finished job, then follow the brakes. Must come before any widget is drawn."""
        if self.job and self.job.finished:
            recording, self.problem = self.run.recording, self.job.problem
            if self.problem and self.job.needs_network:
                self.problem = with_way_ahead(self.problem)
            self.job = None
            if recording and recording.steps:
                self._adopt(recording.trace())
        self.brake_problem = None
        if self.trace and not self.job:
            try:
                self._follow_brakes(self.trace)
            except InspectorError as error:
                self.brake_problem = str(error)

    def look_at(self, step: int) -> None:
        self.focus = (uuid4().hex, step)

    def panel(self, trace: Trace) -> str:
        self._panel = self._panel or panel_data(trace)
        return self._panel

    def _adopt(self, trace: Trace) -> None:
        self.saved_as = None
        if self.run.outcome == "new run":
            self.branches, self.shown, self._asked = [trace], 0, self.run.choice
            form.show_stop_tokens(trace)
        elif self.run.outcome == "branch":
            self.branches = [self.branches[0], *self.branches[1:][2 - _MOST_BRANCHES :], trace]
            self.shown = len(self.branches) - 1
        self._show(trace)

    def _show(self, trace: Trace, same_scores: bool = False) -> None:
        self.branches[self.shown] = trace
        self.branches = [branch.with_brakes(trace.brakes) for branch in self.branches]
        self._panel = self._panel if same_scores else None
        self.look_at(max(0, trace.ending.tokens - 1))

    def _follow_brakes(self, trace: Trace) -> None:
        wanted = form.read_brakes(trace)
        ids = wanted["stop_tokens"] and [self._token_id(trace, token) for token in wanted["stop_tokens"]]
        brakes: Brakes = trace.brakes_with(wanted["stop"], ids, wanted["max_tokens"])
        if ids is None:
            brakes = replace(brakes, stop_tokens=None)
        if brakes != trace.brakes:
            self.problem = None
            self._show(moved := trace.with_brakes(brakes), same_scores=brakes.stop_tokens == trace.brakes.stop_tokens)
            # Only a loaded model goes on unasked: a brake must never start a download.
            if moved.ending.reason is Reason.UNRECORDED and self._loaded_choice(trace):
                self.go_on()

    def _token_id(self, trace: Trace, token: int | str) -> int:
        pool, choice = pool_if_started(), self._loaded_choice(trace)
        if pool is None or choice is None:
            return trace.find_token(token)
        with pool.use(choice, silent) as backend:
            return backend.find_token(token).token_id

    def _loaded_choice(self, trace: Trace) -> ModelChoice | None:
        pool = pool_if_started()
        return pool.choice_of(trace.model) if pool else None

    def _choice_for(self, trace: Trace) -> ModelChoice:
        own = trace.model.choice
        return self._loaded_choice(trace) or (replace(own, revision=None, dtype=None) if sharing.terms() else own)

    def _continue(self, outcome: Outcome, begin: Callable[["Model", Trace], Recording]) -> None:
        if trace := self.trace:
            self._start(outcome, self._choice_for(trace), lambda model: begin(model, trace))

    def _start(self, outcome: Outcome, choice: ModelChoice, begin: Callable[["Model"], Recording]) -> None:
        run = Run(outcome, choice)

        def work(job: Job) -> None:
            with job.model(choice) as model:
                run.recording = begin(model)
                model.finish(run.recording, job.report)

        if self.job:
            self.job.cancel()
        self.run, self.job, self.problem = run, Job(work), None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        self.problem = None
        try:
            yield
        except InspectorError as error:
            self.problem = str(error)


def _branch_name(trace: Trace) -> str:
    changes = [(n, step) for n, step in enumerate(trace.steps) if step.forced or step.eos_banned]
    return ", ".join(f"{step.label if step.forced else 'no EOS'} at {n}" for n, step in changes) or "Original"
