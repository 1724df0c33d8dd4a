"""The object that `inspector.load` returns: a thin front over a back end."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

from inspector.analysis.attribution import DEFAULT_BUDGET, Attribution
from inspector.analysis.forecast import Forecast
from inspector.api.attribute import attribute
from inspector.api.batches import run_batches
from inspector.api.generate_output import traces_of_output
from inspector.api.run_setup import RunSetup, request_for, with_seed
from inspector.backends.registry import load_backend
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.trace.batch import BatchRecording, BatchRequest
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.request import AnyPrompt, BrakeOptions, Request, RunOptions, frozen_prompt, frozen_prompts
from inspector.trace.trace import Trace
from inspector.trace.verdict import ServerVerdict

OpenModel = Callable[[ModelChoice, Progress], AbstractContextManager["Model"]]
"""Gives a model for the length of a `with` block. The dashboard's takes it from a shared pool."""


def load(
    name: str | PathLike[str],
    *,
    gguf_file: str | None = None,
    revision: str | None = None,
    dtype: Any = None,
    device: Any = None,
    tokenizer: str | PathLike[str] | None = None,
    server: str | None = None,
    speedups: bool = True,
    progress: Progress = silent,
) -> "Model":
    """Load a model, PEFT adapter or GGUF file by Hugging Face name or path, or reach one at a server."""
    name = f"{name}/{gguf_file}" if gguf_file else name
    options = {"revision": revision, "dtype": dtype, "device": device, "tokenizer": tokenizer}
    return load_choice(ModelChoice.parse(name, server, speedups=speedups, **options), progress)


def load_choice(choice: ModelChoice, progress: Progress = silent) -> "Model":
    return Model(load_backend(choice, progress), choice=choice)


def open_model(choice: ModelChoice, progress: Progress) -> AbstractContextManager["Model"]:
    return nullcontext(load_choice(choice, progress))


class Model(RunSetup):
    """The `start` methods that it inherits return a run unstarted, for callers that stream or cancel."""

    def __repr__(self) -> str:
        return f"<Model {self.info.choice.typed}, {self.info.placement}>"

    def trace(self, prompt: AnyPrompt, **options: Unpack[RunOptions]) -> Trace:
        """Generate from text, a list of messages or token ids, recording every step."""
        return self.finish(self.start(prompt, **options))

    def run(self, request: Request) -> Trace:
        """Run a request on this model, whichever model it names. `model.run(trace.request)` repeats a trace."""
        return self.finish(self.start_request(request))

    def extend(self, trace: Trace, **options: Unpack[BrakeOptions]) -> Trace:
        """The trace under other brakes, generating only the steps that it lacks."""
        return self.finish(self.start_extension(trace, **options))

    def run_on(self, trace: Trace, tokens: int = 512) -> Trace:
        """Record past max_tokens until another brake acts, so that `diagnose` can say how many it needed."""
        return self.finish(self.start_running_on(trace, tokens)).with_brakes(trace.brakes)

    def branch(
        self,
        trace: Trace,
        step: int,
        token_id: int | str | None = None,
        *,
        forbid_eos: bool = False,
        **options: Unpack[BrakeOptions],
    ) -> Trace:
        """The trace up to `step`, then a forced token or any but a stop token, then whatever follows."""
        return self.finish(self.start_branch(trace, step, token_id, forbid_eos=forbid_eos, **options))

    def finish(self, recording: Recording, progress: Progress = silent) -> Trace:
        try:
            _report(recording, progress)
            with closing(self.backend.generate([recording])) as steps:
                for _ in steps:
                    _report(recording, progress)
        except InspectorError as error:
            recording.problem = str(error)
            error.partial = recording.trace()
            raise
        return recording.trace()

    def ask_server(self, trace: Trace) -> ServerVerdict:
        """Send the trace's prompt again, this time with its brakes, and return how the server itself ends it."""
        if not self.info.capabilities.gives_own_verdict or self.info.choice != trace.model.choice:
            raise InspectorError("Only the server that made a trace can be asked for its own verdict.")
        self._check_prompt_fits(trace)
        return self.backend.own_verdict(self._under(trace, {}))

    def score(self, prompt: AnyPrompt, answer: str, **options: Unpack[RunOptions]) -> Trace:
        """A trace of this answer and its stop token, as scored by the model. Nothing is generated."""
        recording, ids = self.start_scoring(request_for(self.choice, prompt, **options), answer)
        self.backend.score(recording, ids)
        return recording.trace()

    def attribute(
        self, trace: Trace, step: int | None = None, *, budget: int = DEFAULT_BUDGET, progress: Progress = silent
    ) -> Attribution:
        """EOS's probability without each message and sentence of the prompt, with the output kept as it is.

        `step` defaults to where the answer ended, or came closest to it. At most `budget` edited prompts are tried.
        Ctrl+C keeps what there is.
        """
        self.info.require("scores_answers", "score a given answer, so it cannot say why EOS came where it did")
        self.check_made(trace)
        self._check_prompt_fits(trace)
        return attribute(self.backend, self._with_ids(self._under(trace, {})), step, budget, progress)

    def _with_ids(self, trace: Trace) -> Trace:
        """Some servers stream no token ids. Going on by one step makes the back end recover them."""
        if not trace.model.capabilities.continues or all(step.token_id >= 0 for step in trace.steps):
            return trace
        if trace.ending.finish_reason:
            longer = self.extend(trace, overrun=len(trace.steps) - trace.ending.tokens + 1)
        else:
            longer = self.run_on(trace, 1)
        return replace(trace, steps=longer.steps[: len(trace.steps)])

    def from_generate(self, output: Any, inputs: Any, **settings: Any) -> list[Trace]:
        """A trace of each sequence that `generate(**inputs, **settings)` returned, scored by one more pass."""
        with self.refreshed():
            return traces_of_output(self, output, inputs, settings)

    def forecast(
        self,
        prompt: AnyPrompt | Sequence[AnyPrompt],
        *,
        samples: int = 64,
        progress: Progress = silent,
        **options: Unpack[RunOptions],
    ) -> Forecast:
        """Sample a prompt, or several in equal shares. Temperature defaults to 1; Ctrl+C keeps what there is."""
        request = forecast_request(self.choice, frozen_prompts(prompt) or [""], samples, **options)
        (batch,) = run_batches([BatchRecording(request)], lambda *_: nullcontext(self), progress)
        forecast = Forecast.of([batch], limit=request.settings.brakes.max_tokens)
        if batch.problem:
            raise InspectorError(batch.problem, partial=forecast)
        return forecast


def forecast_request(
    model: ModelChoice, prompts: Sequence[Any], samples: int, **options: Unpack[RunOptions]
) -> BatchRequest:
    if options.get("temperature") is None:
        options["temperature"] = 1.0
    settings = with_seed(request_for(model, **options))
    if settings.sampling.greedy and len(prompts) < 2:
        raise InspectorError(
            "A forecast needs a temperature above 0, or a set of prompts: greedy decoding always gives one length."
        )
    shared = tuple(map(frozen_prompt, prompts))
    return BatchRequest(label=model.typed, settings=settings, prompts=shared, samples=samples)


def _report(recording: Recording, progress: Progress) -> None:
    if done := len(recording.steps):
        progress(f"Generating: {count(done, 'token')}", min(1.0, done / recording.start.brakes.max_tokens))
    else:
        progress("Reading the prompt", None)
