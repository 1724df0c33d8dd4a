"""One visitor's work on the Inspect page: the trace in view, its branches, and the run under way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal
from uuid import uuid4

from inspector.api.model import Model
from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding, Fix
from inspector.findings.trace.fix_trial import FixTrial, judge_fix
from inspector.hosting import sharing
from inspector.render.step_scores import panel_data
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.request import AnyPrompt, Request, RequestedBrakes
from inspector.trace.result import Status
from inspector.trace.settings import Brakes
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.ui.inspect.branch import Branch
from inspector.ui.inspect.form import OVERRUN
from inspector.ui.jobs import Job
from inspector.ui.links import with_way_ahead
from inspector.ui.resources import find_token_if_loaded, loaded_choice
from inspector.ui.result_links import Linkable

_MOST_BRANCHES = 8

_Kind = Literal["new run", "extension", "branch"]


@dataclass
class Pending:
    """A run under way. Its job's thread fills in the recording."""

    kind: _Kind
    request: Request | None = None
    """Of a new run."""
    recording: Recording | None = None
    fixing: tuple[Trace, Finding] | None = None
    """The run and the finding whose fix this is."""
    prompt_name: str = ""
    """Of a branch whose prompt is not the original's."""


class Workspace:
    """It takes requests and gives traces. Widgets are read and written in controls.py."""

    def __init__(self, from_log: str | None = None) -> None:
        self.from_log = from_log
        """Set while the controls may hold a log's private text: how they differ from the logged request."""
        self.branches: list[Branch] = []
        self.shown = 0
        self.job: Job | None = None
        self.pending = Pending("new run")
        self.problem: str | None = None
        self.brake_problems: list[str] = []
        self.focus = ("", 0)
        self.trial: FixTrial | None = None
        """How the fix that led to the run in view fared."""
        self._failed_fixes: dict[str, list[Fix]] = {}
        self._panel: tuple[object, str] | None = None

    @property
    def trace(self) -> Trace | None:
        return self.branches[self.shown].trace if self.branches else None

    def run(self, request: Request, kind: _Kind = "new run") -> None:
        def begin(model: Model) -> Recording:
            return model.start_request(request if model.info.capabilities.continues else replace(request, overrun=0))

        self._start(Pending(kind, request), request.model, begin)

    def go_on(self) -> None:
        """Generate the steps that the brakes in force still lack, or all of them if the back end cannot continue."""
        if self.trace and not self.trace.model.capabilities.continues:
            # A run under another bias is kept beside the first, so that the bias can be taken back.
            self.run(self.trace.request, "extension" if self.trace.displaced else "new run")
        else:
            self._continue("extension", lambda model, trace: model.start_extension(trace, overrun=OVERRUN))

    def go_on_under(self, brakes: Brakes) -> None:
        for branch in self.branches:
            branch.apply(brakes)
        self.go_on()

    def failed_fixes(self, trace: Trace) -> list[Fix]:
        """Those that were tried in vain on this run, or on the way to it."""
        return self._failed_fixes.get(_run_key(trace), [])

    def run_on(self, tokens: int) -> None:
        self._continue("extension", lambda model, trace: model.start_running_on(trace, tokens))

    def branch(self, step: int, token_id: int | None) -> None:
        """Force a token at this step, or with None forbid EOS there."""

        def begin(model: Model, trace: Trace) -> Recording:
            return model.start_branch(trace, step, token_id, forbid_eos=token_id is None, overrun=OVERRUN)

        self._continue("branch", begin)

    def branch_with_prompt(self, name: str, prompt: AnyPrompt) -> None:
        """Run the trace in view again with another prompt, and list the result under this name."""

        def begin(model: Model, trace: Trace) -> Recording:
            overrun = OVERRUN if model.info.capabilities.continues else 0
            # A token forced into the old output has no place in the new one.
            return model.start_request(replace(trace.request.changed(prompt, overrun=overrun), edits=()))

        self._continue("branch", begin, name)

    def open(self, linkable: Linkable[Trace]) -> None:
        self.cancel()
        self.job, self.problem, self.trial, self.branches = None, None, None, [Branch(linkable)]
        self.switch(0)

    def switch(self, index: int) -> None:
        self.shown = index
        self.look_at(max(0, self.branches[index].trace.ending.tokens - 1))

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def settle(self, read_brakes: Callable[[], RequestedBrakes]) -> None:
        """Take in a finished job, then apply the brakes, whether they were set before it or while it ran."""
        if self.job and self.job.finished:
            self._adopt(self.job)
        self.brake_problems = []
        if self.trace and not self.job:
            try:
                self._apply(self.trace, read_brakes())
            except InspectorError as error:
                self.brake_problems.append(str(error))

    def look_at(self, step: int) -> None:
        self.focus = (uuid4().hex, step)

    def panel(self, trace: Trace) -> str:
        """The scores of every step. Moving a limit or a stop sequence keeps the same steps, and so the same data."""
        if self._panel is None or self._panel[0] is not trace.steps:
            self._panel = trace.steps, panel_data(trace)
        return self._panel[1]

    @contextmanager
    def reporting(self) -> Iterator[None]:
        self.problem = None
        try:
            yield
        except InspectorError as error:
            self.problem = str(error)

    def _adopt(self, job: Job) -> None:
        recording, self.job = self.pending.recording, None
        self.problem = with_way_ahead(job.problem) if job.problem and job.needs_network else job.problem
        if not recording or not recording.steps:
            self.problem = self.problem or f"{job.why_stopped or ''} Nothing had been generated.".strip()
            return
        trace = recording.trace()
        if self.pending.fixing and trace.status is Status.WHOLE:
            self._judge(*self.pending.fixing, trace)
        if self.pending.kind == "extension":
            self.branches[self.shown].extend(trace)
            self.switch(self.shown)
            return
        earlier = [self.branches[0], *self.branches[1:][2 - _MOST_BRANCHES :]] if self.pending.kind == "branch" else []
        self.branches = [*earlier, Branch(Linkable(trace), self.pending.prompt_name)]
        self.switch(len(earlier))

    def _judge(self, before: Trace, finding: Finding, after: Trace) -> None:
        if finding.fix:
            self.trial = judge_fix(before, finding, finding.fix, after)
            failed = [*self.failed_fixes(before), *([] if self.trial.cured else [finding.fix])]
            self._failed_fixes |= {_run_key(before): failed, _run_key(after): failed}

    def _apply(self, trace: Trace, requested: RequestedBrakes) -> None:
        """A stop token that cannot be found is reported, and the other brakes still apply."""
        ids = []
        for token in requested.stop_tokens:
            try:
                ids.append(find_token_if_loaded(trace, token))
            except InspectorError as error:
                self.brake_problems.append(str(error))
        brakes = trace.resolve(replace(requested, stop_tokens=tuple(ids)), int)
        for branch in self.branches:
            branch.apply(brakes)
        if brakes != trace.brakes:
            self.switch(self.shown)
            self.problem = None
            # Only a loaded model goes on unasked: a brake must never start a download.
            if self.branches[self.shown].trace.ending.reason is Reason.UNRECORDED and loaded_choice(trace):
                self.go_on()

    def _continue(self, kind: _Kind, begin: Callable[[Model, Trace], Recording], prompt_name: str = "") -> None:
        if self.trace and not self.trace.model.capabilities.reloads:
            self.problem = (
                f"{self.trace.model.name} cannot be loaded by name, so this page cannot go on from its trace. "
                "Extend or branch it in the program that holds the model."
            )
        elif trace := self.trace:
            choice = loaded_choice(trace) or sharing.as_hosted(trace.exact_model)
            pending = Pending(kind, prompt_name=prompt_name or self.branches[self.shown].prompt_name)
            self._start(pending, choice, lambda model: begin(model, trace))

    def _start(self, pending: Pending, choice: ModelChoice, begin: Callable[[Model], Recording]) -> None:
        def work(job: Job) -> None:
            with job.model(choice) as model:
                pending.recording = begin(model)
                model.finish(pending.recording, job.report)

        self.cancel()
        self.pending, self.job, self.problem, self.trial = pending, Job(work), None, None


def _run_key(trace: Trace) -> str:
    """Equal for runs that differ only in their brakes, and in how much of them is recorded."""
    request = replace(trace.request, brakes=RequestedBrakes(), overrun=0)
    return sha256(ascii(request).encode()).hexdigest()
