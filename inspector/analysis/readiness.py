"""Where a model would have wanted to stop in an answer that it was given, and in a set of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis import intervals
from inspector.analysis.intervals import Estimate
from inspector.common.wording import percent, quote, tail, whole
from inspector.trace.trace import Trace


@dataclass(frozen=True)
class AnswerEnd:
    end_rank: int | None
    end_probability: float | None
    """EOS's at the answer's true end."""
    earlier: tuple[int, ...]
    """The steps before that at which EOS was the top choice."""

    @property
    def stops_at_end(self) -> bool:
        return self.end_rank == 1 and not self.earlier


@dataclass(frozen=True)
class Readiness(AnswerEnd):
    sentence: str


@dataclass(frozen=True)
class SetReadiness:
    answers: int
    probability: Estimate | None
    """The mean of EOS's at the answers' ends. None if a server kept any of them back."""
    ranks_first: Estimate
    """The share of answers at whose end EOS is the top choice."""
    stops_early: Estimate
    """The share in which it is the top choice somewhere before the end."""

    @classmethod
    def of(cls, rows: Sequence[AnswerEnd]) -> "SetReadiness":
        known = [row.end_probability for row in rows if row.end_probability is not None]
        return cls(
            len(rows),
            intervals.mean(known) if len(known) == len(rows) else None,
            intervals.share(sum(row.end_rank == 1 for row in rows) / len(rows), len(rows)),
            intervals.share(sum(bool(row.earlier) for row in rows) / len(rows), len(rows)),
        )

    @property
    def figures(self) -> dict[str, str]:
        """The estimates in words, by label."""
        mean = "unknown"
        if self.probability:
            value, low, high = map(percent, self.probability)
            mean = f"{value} ({low} to {high})" if self.answers > 1 else value
        return {
            "Mean EOS probability at the end": mean,
            "EOS ranks first at the end": self.ranks_first.as_share(),
            "Would have stopped early": self.stops_early.as_share(),
        }

    def document(self) -> dict[str, Any]:
        estimates = {"probability": self.probability, "ranks_first": self.ranks_first, "stops_early": self.stops_early}
        return {"answers": self.answers} | {name: it and it._asdict() for name, it in estimates.items()}


def answer_end(scored: Trace) -> AnswerEnd:
    """Read a trace from `Model.score`, whose last step is the stop token after the answer."""
    *answer, end = scored.steps
    earlier = tuple(index for index, step in enumerate(answer) if step.eos_rank == 1)
    return AnswerEnd(end.eos_rank, end.eos_probability, earlier)


def readiness(scored: Trace) -> Readiness:
    """Where a model would have stopped in a trace from `Model.score`, in figures and in a sentence."""
    *answer, end = scored.steps
    earlier = answer_end(scored).earlier
    at_end = f"{percent(end.eos_probability)} there, rank {whole(end.eos_rank)}."
    if earlier:
        before = "".join(step.text for step in answer[: earlier[0]])
        place = f"after {quote(tail(before, 30))}" if before else "at once"
        sentence = f"It would have stopped {place}, and never reached the true end. EOS has {at_end}"
    else:
        sentence = f"It {'would' if end.eos_rank == 1 else 'would not'} stop at the true end: EOS has {at_end}"
    return Readiness(end.eos_rank, end.eos_probability, earlier, sentence)
