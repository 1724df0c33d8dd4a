"""Timing two ways of doing the same work."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    ours: float
    baseline_name: str
    baseline: float
    tokens: int | None = None
    """Given, the times are shown as tokens a second."""

    def __str__(self) -> str:
        ratio = self.baseline / self.ours
        shown = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.2f}×"
        return (
            f"| {self.work} | {self._show(self.ours)} | {self.baseline_name} | {self._show(self.baseline)} | {shown} |"
        )

    def _show(self, seconds: float) -> str:
        if self.tokens:
            return f"{self.tokens / seconds:,.0f} tokens/s"
        return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(
    work: str,
    ours: Callable[[], object],
    baseline_name: str,
    baseline: Callable[[], object],
    tokens: int | None = None,
    rounds: int = 3,
) -> Result:
    """The median of each side. They take turns, so that a busy spell on the machine slows both."""
    times = [(seconds(ours), seconds(baseline)) for _ in range(rounds)]
    return Result(work, median(pair[0] for pair in times), baseline_name, median(pair[1] for pair in times), tokens)
