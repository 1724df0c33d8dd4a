"""A batch: one model over many prompts or samples. Comparisons and forecasts are made of batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import count
from inspector.trace.recording import Recording
from inspector.trace.request import Request, StopSequences, TextOrMessages
from inspector.trace.result import Result, Status
from inspector.trace.trace import Trace

MOST_SAMPLES = 5_000


@dataclass(frozen=True, slots=True, kw_only=True)
class BatchRequest:
    label: str
    settings: Request
    """What every row shares. Its own prompt is not used."""
    prompts: tuple[TextOrMessages, ...]
    source: str | None = None
    """The name of the file that the prompts came from."""
    answer: str | None = None
    """A finished answer to score, in place of generating one."""
    answers: tuple[str, ...] | None = None
    """The same, with one for each prompt."""
    samples: int | None = None
    """How many to draw in all, rounded up so that each prompt gets as many. None, or greedy, runs each once."""
    follow_to: int = 0
    """How many tokens to record of an answer that max_tokens cuts, to learn whether it ends."""

    def __post_init__(self) -> None:
        if self.samples is not None:
            check_whole("samples", self.samples, 1, MOST_SAMPLES)
        if self.answers is not None and self.answer is not None:
            raise InspectorError("Give either one answer for all the prompts, or answers with one for each.")
        if self.answers is not None and len(self.answers) != len(self.prompts):
            raise InspectorError(
                f"Each prompt needs one answer, but there are {count(len(self.prompts), 'prompt')} "
                f"and {count(len(self.answers), 'answer')}."
            )

    @property
    def is_scored(self) -> bool:
        return self.answer is not None or self.answers is not None

    def answer_to(self, index: int) -> str | None:
        """The finished answer to this prompt, or None if the model is to write its own."""
        return self.answer if self.answers is None else self.answers[index]

    def row_count(self, refused: int = 0) -> int:
        prompts = len(self.prompts) - refused
        if self.samples is None or not prompts or self.settings.sampling.greedy:
            return prompts
        return self.samples + -self.samples % prompts

    def differences(self, made: "BatchRequest") -> list[str]:
        inputs = {
            "prompt" if len(self.prompts) == len(made.prompts) == 1 else "prompts": self.prompts != made.prompts,
            "answer": self.answer != made.answer,
            "answers": self.answers != made.answers,
            "number of samples": self.samples != made.samples,
        }
        return self.settings.differences(made.settings) + [name for name, differs in inputs.items() if differs]


@dataclass(frozen=True, kw_only=True)
class Batch(Result):
    request: BatchRequest
    traces: dict[int, Trace] = field(default_factory=dict)
    """Every row that has a step, finished or not, by the index of its prompt or sample."""
    refused: dict[int, str] = field(default_factory=dict)
    """Why a prompt has no row, such as being too long for this model."""

    @classmethod
    def of_trace(cls, label: str, trace: Trace) -> "Batch":
        request = BatchRequest(label=label, settings=trace.request, prompts=(trace.request.prompt,))
        return cls(request=request, traces={0: trace}, status=trace.status, problem=trace.problem)

    @property
    def finished(self) -> dict[int, Trace]:
        return {index: trace for index, trace in self.traces.items() if trace.status is Status.WHOLE}

    @property
    def row_count(self) -> int:
        return self.request.row_count(len(self.refused))

    def replay(self, *, stop: StopSequences | None = None, max_tokens: int | None = None) -> "Batch":
        """The same rows under other brakes, without running the model."""
        settings = self.request.settings.changed(stop=stop, max_tokens=max_tokens)
        stop, max_tokens = settings.brakes.stop, settings.brakes.max_tokens
        traces = {index: it.with_brakes(it.brakes_with(stop, None, max_tokens)) for index, it in self.traces.items()}
        return replace(self, request=replace(self.request, settings=settings), traces=traces)


@dataclass(frozen=True, kw_only=True)
class BatchResult(Result):
    """A result that is made of one batch for each model or setting."""

    batches: tuple[Batch, ...]

    @classmethod
    def of(cls, batches: Sequence[Batch], **fields: int) -> Self:
        problems = [f"{batch.request.label}: {batch.problem}" for batch in batches if batch.problem]
        unfinished = next((batch.status for batch in batches if batch.status is not Status.WHOLE), Status.WHOLE)
        status = Status.FAILED if problems else unfinished
        return cls(batches=tuple(batches), status=status, problem="\n".join(problems) or None, **fields)

    @property
    def request(self) -> tuple[BatchRequest, ...]:
        return tuple(batch.request for batch in self.batches)


@dataclass
class BatchRecording:
    """A batch while it grows."""

    request: BatchRequest
    earlier: dict[int, Trace] = field(default_factory=dict)
    """Rows of a smaller or shorter run of the same request, which are kept or continued."""
    rows: dict[int, Recording] = field(default_factory=dict)
    refused: dict[int, str] = field(default_factory=dict)
    problem: str | None = None
    is_following: bool = False
    """Whether cut rows are still to be followed past their limit."""
    _finished: dict[int, Trace] = field(default_factory=dict, repr=False)

    def batch(self) -> Batch:
        """What has been recorded so far. Safe to call while another thread adds to it."""
        rows = list(self.rows.items())
        is_whole = bool(rows) and all(row.done for _, row in rows) and not self.is_following
        traces = {index: self._trace(index, row) for index, row in rows if row.steps} if rows else self.earlier
        return Batch(
            request=self.request,
            traces=traces,
            refused=dict(self.refused),
            status=Status.FAILED if self.problem else Status.WHOLE if is_whole else Status.CANCELLED,
            problem=self.problem,
        )

    def replace_row(self, index: int, trace: Trace) -> None:
        self.rows[index], self._finished[index] = Recording(trace), trace

    def _trace(self, index: int, row: Recording) -> Trace:
        if not row.done:
            return replace(row.trace(), status=Status.FAILED, problem=self.problem) if self.problem else row.trace()
        if index not in self._finished:
            self._finished[index] = row.trace()
        return self._finished[index]
