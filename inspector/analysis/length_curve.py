"""How long answers run, from counts of which some were cut before they finished.

A cut answer is censored: all that it shows is that the answer was longer. The Kaplan-Meier estimate uses
exactly that, so answers that hit a limit bias nothing, even under different limits.
"""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log
from typing import Literal

from inspector.analysis import intervals
from inspector.analysis.intervals import CONFIDENCE, Estimate
from inspector.common.errors import check_number

SHARES = (0.9, 0.95, 0.99)
Need = Literal["more samples", "longer samples", "a longer context", "the missing samples", "answers with text"]
_WHY_UNKNOWN = {
    "longer samples": "too many samples were cut",
    "a longer context": "the context cut too many",
    "the missing samples": "the run is unfinished",
    "answers with text": "most answers are empty",
}


@dataclass(frozen=True)
class Limit:
    """The smallest max_tokens that lets a share of answers finish, or what is needed to tell."""

    share: float
    tokens: int | None = None
    low: int | None = None
    high: int | None = None
    """None when the interval reaches past the longest sample."""
    needs: Need | None = None

    @property
    def samples_needed(self) -> int:
        """With fewer, even the longest sample falls short of this share more than one time in twenty."""
        return ceil(log(1 - CONFIDENCE) / log(self.share))

    def __str__(self) -> str:
        if self.needs == "more samples":
            return f"unknown: needs {self.samples_needed:,} samples"
        if self.needs:
            return f"unknown: {_WHY_UNKNOWN[self.needs]}"
        return f"{self.tokens:,} ({self.low:,}{f'–{self.high:,}' if self.high else ' or more'})"


@dataclass(frozen=True)
class LengthCurve:
    finished: Mapping[int, int]
    """How many answers finished at each length."""
    cut: Mapping[int, int]
    cut_by_context: int = 0
    """Of those that were cut."""

    @cached_property
    def answers(self) -> int:
        return sum(self.finished.values()) + sum(self.cut.values())

    @cached_property
    def longest(self) -> int:
        return max((*self.finished, *self.cut), default=0)

    @cached_property
    def steps(self) -> list[tuple[int, Estimate]]:
        """Each max_tokens at which the share of answers that it would cut, or that share's interval, changes."""
        running, at_risk, informative = 1.0, self.answers, self.answers
        steps = [(0, Estimate(1.0, 1.0, 1.0))]
        for length in sorted({0, 1, *self.finished, *self.cut, *(length + 1 for length in self.cut)}):
            if length > self.longest or not at_risk:
                break
            finished, cut = self.finished.get(length, 0), self.cut.get(length, 0)
            running *= 1 - finished / at_risk
            if length:
                steps.append((length, intervals.share(running, informative)))
            at_risk -= finished + cut
            informative -= cut
        return steps

    def share_cut(self, max_tokens: int) -> Estimate | None:
        """None when answers were themselves cut before reaching that length."""
        _, share = self.steps[bisect_right(self.steps, max_tokens, key=lambda step: step[0]) - 1]
        return share if max_tokens <= self.longest or share.value == 0 else None

    def limit_for(self, share: float) -> Limit:
        check_number("The share that must finish", share, 0.01, 0.9999)

        def first(bound: str) -> int | None:
            return next((n for n, point in self.steps if getattr(point, bound) <= 1 - share + 1e-9), None)

        if first("value") is None:
            is_context = self.cut_by_context > (1 - share + 1e-9) * self.answers
            return Limit(share, needs="a longer context" if is_context else "longer samples")
        if self.answers < Limit(share).samples_needed:
            return Limit(share, needs="more samples")
        return Limit(share, first("value"), first("low"), first("high"))
