"""The object that `inspector.load` returns: a thin front over a back end."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from inspector.analysis.forecast import MOST_SAMPLES, Forecast
from inspector.api.run_setup import BrakeOptions, RunOptions, Starter
from inspector.backends.registry import load_backend
from inspector.common.errors import InspectorError, check_whole, keeping
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.trace.batch import Survey
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.settings import LARGEST_SEED
from inspector.trace.trace import PromptInput, Trace
from inspector.trace.verdict import ServerVerdict

if TYPE_CHECKING:
    from inspector.storage.model_files import Name

_MOST_SURVEY_TOKENS = 2_000_000


def load(
    name: "Name",
    *,
    revision: str | None = None,
    dtype: Any = None,
    device: Any = None,
    tokenizer: "Name | None" = None,
    server: str | None = None,
    speedups: bool = True,
    progress: Progress = silent,
) -> "Model":
    """Load a model or PEFT adapter by Hugging Face name or folder, or reach one at an OpenAI-compatible server."""
    choice = replace(
        ModelChoice.parse(name, server),
        revision=revision,
        dtype=dtype,
        device=device,
        tokenizer=None if tokenizer is None else str(tokenizer),
        speedups=speedups,
    )
    return Model(load_backend(choice, progress))


class Model(Starter):
    """The `start` methods that it inherits return a run unstarted, for callers that stream or cancel."""

    def __repr__(self) -> str:
        info = self.info
        return f"<Model {info.choice.typed}>" if info.server else f"<Model {info.name}, {info.dtype} on {info.device}>"

    def trace(self, prompt: PromptInput, **options: Unpack[RunOptions]) -> Trace:
        """Generate from text or a list of messages, recording every step."""
        return self.finish(self.start(prompt, **options))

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
        with keeping(recording.trace):
            progress("Reading the prompt", None)
            for _ in self.backend.generate([recording]):
                if done := len(recording.steps):
                    progress(f"Generating: {count(done, 'token')}", min(1.0, done / recording.start.brakes.max_tokens))
                else:
                    progress("Reading the prompt", None)
        return recording.trace()

    def ask_server(self, trace: Trace) -> ServerVerdict:
        """Send the trace's prompt again, this time with its brakes, and return how the server itself ends it."""
        if not self.info.server or self.info.choice != trace.model.choice:
            raise InspectorError("Only the server that made a trace can be asked for its own verdict.")
        self._check_prompt_fits(trace)
        return self.backend.own_verdict(self._under(trace, {}))

    def score(self, prompt: PromptInput, answer: str, **options: Unpack[RunOptions]) -> Trace:
        """A trace of this answer and its stop token, as scored by the model. Nothing is generated."""
        return self._scored(prompt, answer, options).trace()

    def forecast(
        self,
        prompt: PromptInput | Sequence[PromptInput],
        *,
        samples: int = 64,
        progress: Progress = silent,
        **options: Unpack[RunOptions],
    ) -> Forecast:
        """Sample a prompt, or several in equal shares. Temperature defaults to 1; Ctrl+C keeps what there is."""
        is_one = isinstance(prompt, str | Mapping) or not prompt or isinstance(prompt[0], Mapping)
        prompts: Any = [prompt] if is_one else list(prompt)
        survey = Survey(self.info.name, prompts)
        with suppress(KeyboardInterrupt), keeping(lambda: Forecast.of(survey)):
            self.sample(survey, samples, progress=progress, **options)
        return Forecast.of(survey)

    def survey(
        self, survey: Survey, *, answer: str | None = None, progress: Progress = silent, **options: Unpack[RunOptions]
    ) -> None:
        """Fill in one row for each prompt."""
        self._start_rows(survey, answer, options)
        self._run(survey, progress)

    def sample(
        self, survey: Survey, samples: int, *, progress: Progress = silent, **options: Unpack[RunOptions]
    ) -> None:
        """Fill in this many rows, rounded up so that every prompt gets as many as the others."""
        if options.get("temperature") is None:
            options["temperature"] = 1.0
        self._start_rows(survey, None, options)
        survey.patterns, survey.rows = [row.start for row in survey.rows.values()], {}
        if survey.patterns[0].sampling.greedy:
            raise InspectorError("A forecast needs a temperature above 0: greedy decoding always gives one length.")
        self.grow(survey, samples=samples, progress=progress)

    def grow(
        self, survey: Survey, *, samples: int | None = None, max_tokens: int | None = None, progress: Progress = silent
    ) -> None:
        """Bring a sampled survey up to more samples or a higher cap, keeping every step that it has."""
        patterns = [self._under(trace, {"max_tokens": max_tokens}) for trace in survey.patterns]
        check_whole(
            "samples",
            wanted := len(survey.rows) if samples is None else samples,
            1,
            max(MOST_SAMPLES, len(survey.rows)),
        )
        total = wanted + -wanted % len(patterns)
        self._check_size(total, patterns[0])
        survey.patterns = patterns
        for index in range(total):
            pattern, earlier = patterns[index % len(patterns)], survey.rows.get(index)
            # Not seed + index, which would make the forecasts of neighbouring seeds share their samples.
            seed = random.Random(f"{patterns[0].sampling.seed}/{index}").randint(0, LARGEST_SEED)
            if self.info.server and earlier and earlier.done and max_tokens is None:
                continue
            # A server starts afresh. Redrawing only the cut samples would favour short answers, so all are redrawn.
            steps = tuple(earlier.steps) if earlier and not self.info.server else ()
            survey.rows[index] = Recording(replace(pattern, sampling=replace(pattern.sampling, seed=seed), steps=steps))
        self._run(survey, progress)

    def _scored(self, prompt: PromptInput, answer: str, options: RunOptions) -> Recording:
        recording, ids = self.start_scoring(prompt, answer, **options)
        self.backend.score(recording, ids)
        return recording

    def _start_rows(self, survey: Survey, answer: str | None, options: RunOptions) -> None:
        """A prompt that this model cannot take is noted and skipped, unless it can take none."""
        if self.caps:
            self.caps.check("prompts in a set", len(survey.prompts), self.caps.samples)
        for index, prompt in enumerate(survey.prompts):
            try:
                survey.rows[index] = (
                    self.start(prompt, **options) if answer is None else self._scored(prompt, answer, options)
                )
            except InspectorError as error:
                survey.refused[index] = str(error)
        if not survey.rows:
            raise InspectorError(survey.refused.get(0, "There are no prompts."))

    def _run(self, survey: Survey, progress: Progress) -> None:
        rows = list(survey.rows.values())
        self._check_size(len(rows), rows[0].start)
        progress(f"{survey.name}: reading the prompts", 0.0)
        for _ in self.backend.generate(rows):
            done = sum(row.done for row in rows)
            work = sum(1 if row.done else len(row.steps) / row.start.brakes.max_tokens for row in rows)
            progress(f"{survey.name}: {done:,} of {len(rows):,} finished", min(1.0, work / len(rows)))

    def _check_size(self, rows: int, trace: Trace) -> None:
        if self.caps:
            self.caps.check("samples", rows, self.caps.samples)
        if rows * trace.brakes.max_tokens > _MOST_SURVEY_TOKENS:
            raise InspectorError(
                f"{rows:,} rows of up to {trace.brakes.max_tokens:,} tokens pass the limit of "
                f"{_MOST_SURVEY_TOKENS:,} tokens in one run. Lower one or the other."
            )
