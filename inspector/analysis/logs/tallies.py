"""The counts that a log is reduced to."""

from collections import Counter
from dataclasses import dataclass, field, replace

from inspector.analysis.length_curve import LengthCurve
from inspector.calls.call import Outcome
from inspector.findings.finding import Finding

MOST_EXAMPLES, MOST_BAD_ROWS, MOST_GROUPS = 5, 1_000, 200
NOT_GIVEN, OTHERS = "(not given)", "(all others)"


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class BadRow:
    place: Place
    problem: str


@dataclass(frozen=True, slots=True)
class Example:
    place: Place
    finding: Finding


@dataclass(slots=True)
class FindingTally:
    calls: int = 0
    wasted_tokens: int = 0
    uncounted: int = 0
    """How many of the calls have no token count, and so add nothing to `wasted_tokens`."""
    examples: list[Example] = field(default_factory=list)


@dataclass(slots=True)
class Group:
    """The calls of one model, one value of a field, or one period."""

    counts: dict[Outcome, int] = field(default_factory=dict)
    finished: dict[int, int] = field(default_factory=dict)
    cut: dict[int, int] = field(default_factory=dict)
    """These two count calls by their length in tokens, without those that should not be given more room."""
    cut_by_context: int = 0

    @property
    def calls(self) -> int:
        return sum(self.counts.values())

    @property
    def curve(self) -> LengthCurve:
        return LengthCurve(self.finished, self.cut, self.cut_by_context)

    def share(self, outcome: Outcome) -> float:
        return self.counts.get(outcome, 0) / self.calls

    def __add__(self, other: "Group") -> "Group":
        sums = {
            name: dict(Counter(getattr(self, name)) + Counter(getattr(other, name)))
            for name in ("counts", "finished", "cut")
        }
        return replace(self, **sums, cut_by_context=self.cut_by_context + other.cut_by_context)


@dataclass(slots=True)
class StopEffect:
    """What more stop sequences would have done to the logged text."""

    calls: int = 0
    """Those that would have ended earlier."""
    healthy: int = 0
    """Of those, the calls that had finished with no finding. They would lose text."""
    tokens_saved: int = 0
    without_text: int = 0
    """Calls of which nothing can be said."""
    examples: list[Place] = field(default_factory=list)
    """Healthy calls that would lose text."""
