"""A tracked run: EOS at the end of the same finished answers, at each checkpoint."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from inspector.analysis.readiness import AnswerEnd, SetReadiness
from inspector.analysis.tracking.fall import RULE, Fall, find_fall
from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, percent
from inspector.storage.csv_output import to_csv
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import TextOrMessages
from inspector.trace.result import Result, Status

_FEWEST_ANSWERS = 4
_NAMES_LISTED = 3
_FIGURES = ("probability", "probability_low", "probability_high", "ranks_first", "stops_early")


@dataclass(frozen=True, kw_only=True)
class TrackRequest:
    run: ModelChoice
    """The run's folder, with the dtype, device and spare tokenizer that were asked for."""
    prompts: tuple[TextOrMessages, ...]
    answers: tuple[str, ...]
    source: str | None = None
    """The name of the file that the answers came from."""
    base: ModelChoice | None = None
    chat: bool | None = None
    template_args: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ScoredCheckpoint:
    name: str
    step: int | None
    """None for a final model that does not record its step."""
    ends: dict[int, AnswerEnd] = field(default_factory=dict)
    """By the index of the answer. Empty if the checkpoint is broken, or was not reached."""
    refused: dict[int, str] = field(default_factory=dict)
    """Why an answer was not scored, such as being too long."""
    problem: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.step or 0) < 10**12:
            raise InspectorError(f"{self.step} is not a training step.")
        if not all(end.end_probability is not None and 0 <= end.end_probability <= 1 for end in self.ends.values()):
            raise InspectorError("A probability must be from 0 to 1.")

    @property
    def place(self) -> str:
        return "the final model" if self.step is None else f"step {self.step:,}"

    @property
    def probabilities(self) -> dict[int, float]:
        return {index: end.end_probability or 0.0 for index, end in self.ends.items()}

    @property
    def probability(self) -> float | None:
        """The mean over the answers."""
        return fmean(self.probabilities.values()) if self.ends else None

    @cached_property
    def readiness(self) -> SetReadiness | None:
        return SetReadiness.of(list(self.ends.values())) if self.ends else None

    @property
    def figures(self) -> dict[str, float]:
        """What reports and a trainer's log hold. Empty if nothing was scored."""
        if not (it := self.readiness) or not it.probability:
            return {}
        return dict(zip(_FIGURES, (*it.probability, it.ranks_first.value, it.stops_early.value), strict=True))


@dataclass(frozen=True, kw_only=True)
class Tracking(Result):
    request: TrackRequest
    checkpoints: tuple[ScoredCheckpoint, ...]
    """In step order."""
    remarks: tuple[str, ...] = ()
    """What was left out of the run's folder, and why."""

    def __repr__(self) -> str:
        return f"<Tracking: {self.summary}>"

    @property
    def scored(self) -> list[ScoredCheckpoint]:
        return [it for it in self.checkpoints if it.ends]

    @cached_property
    def _fall(self) -> Fall | None:
        return find_fall([it.probabilities for it in self.scored])

    @property
    def fell_at(self) -> ScoredCheckpoint | None:
        return self.scored[self._fall.fell] if self._fall else None

    @property
    def recovered_at(self) -> ScoredCheckpoint | None:
        return None if not self._fall or self._fall.recovered is None else self.scored[self._fall.recovered]

    @property
    def summary(self) -> str:
        """What is missing comes first, and the rest speaks only of the checkpoints that were scored."""
        return " ".join(filter(None, [self._missing(), self._course(), self._last_state()])) or "Nothing was scored."

    @property
    def notes(self) -> list[str]:
        answers, source = len(self.request.answers), f" from {self.request.source}" if self.request.source else ""
        notes = [f"{self.request.run.name}, on {count(answers, 'finished answer')}{source}.", RULE, *self.remarks]
        if answers < _FEWEST_ANSWERS:
            notes.append(f"With fewer than {_FEWEST_ANSWERS} answers, the interval cannot tell a fall from chance.")
        if refusing := [it for it in self.scored if it.refused]:
            index, cause = min(refusing[0].refused.items())
            skipped = count(len({answer for it in refusing for answer in it.refused}), "answer")
            notes.append(f"{skipped} could not be scored at {count(len(refusing), 'checkpoint')}.")
            notes.append(f"Answer {index + 1}: {cause}")
        return notes

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "notes": self.notes,
            "fell": self.fell_at is not None,
            "fell_at": self.fell_at and self.fell_at.step,
            "recovered": self.recovered_at is not None,
            "recovered_at": self.recovered_at and self.recovered_at.step,
            "checkpoints": list(map(_row, self.checkpoints)),
        }

    def csv(self) -> bytes:
        return to_csv(("name", "step", "answers", *_FIGURES, "problem"), map(_row, self.checkpoints))

    def _missing(self) -> str:
        broken, gaps = [it.name for it in self.checkpoints if it.problem], []
        if broken:
            names = listed(broken) if len(broken) <= _NAMES_LISTED else count(len(broken), "checkpoint")
            gaps.append(f"{names} could not be read")
        if self.status is Status.CANCELLED:
            gaps.append(f"stopped after {len(self.scored):,} of {count(len(self.checkpoints), 'checkpoint')}")
        return f"Partial result: {'; '.join(gaps)}." if gaps else ""

    def _course(self) -> str:
        def at(checkpoint: ScoredCheckpoint) -> str:
            return f"{percent(checkpoint.probability)} at {checkpoint.place}"

        if not (scored := self.scored):
            return ""
        subject, first, last = "EOS's probability at the end of an answer", scored[0], scored[-1]
        if len(scored) == 1:
            return f"{subject} is {at(first)}. One checkpoint cannot show a fall."
        if not self._fall:
            best = max(scored, key=lambda it: it.probability or 0)
            shown = [it for it in scored if it is first or it is best or it is last]
            return f"No fall was found. {subject} is {listed(map(at, shown))}."
        best, fell = scored[self._fall.best], scored[self._fall.fell]
        sentence = f"{subject} fell at {fell.place}: to {percent(fell.probability)}, from {at(best)}."
        if self.recovered_at:
            sentence += f" It was back to {at(self.recovered_at)}."
        return sentence if last is fell or last is self.recovered_at else f"{sentence} It is {at(last)}."

    def _last_state(self) -> str:
        if not (scored := self.scored):
            return ""
        ends = scored[-1].ends.values()
        stops = sum(end.stops_at_end for end in ends)
        return f"At {scored[-1].place} it would stop just at the end of {stops:,} of {count(len(ends), 'answer')}."


def _row(checkpoint: ScoredCheckpoint) -> dict[str, Any]:
    return {
        "name": checkpoint.name,
        "step": checkpoint.step,
        "answers": len(checkpoint.ends),
        **dict.fromkeys(_FIGURES) | checkpoint.figures,
        "problem": checkpoint.problem or (None if checkpoint.ends else "Not reached."),
    }
