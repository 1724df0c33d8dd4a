"""Measuring two ways of doing the same work."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil


class Result(NamedTuple):
    work: str
    ours: float
    baseline_name: str
    baseline: float
    tokens: int | None = None
    """Given, the times are shown as tokens a second."""
    in_bytes: bool = False

    def __str__(self) -> str:
        ratio = self.baseline / self.ours
        shown = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.2f}×"
        return (
            f"| {self.work} | {self._show(self.ours)} | {self.baseline_name} | {self._show(self.baseline)} | {shown} |"
        )

    def _show(self, amount: float) -> str:
        if self.in_bytes:
            return f"{amount / 2**20:,.1f} MiB"
        if self.tokens:
            return f"{self.tokens / amount:,.0f} tokens/s"
        return f"{amount:,.2f} s" if amount >= 1 else f"{amount * 1000:.3g} ms"


def peak_memory(program: str, *arguments: str | Path) -> int:
    """The most that a fresh Python process and its children hold. `ru_maxrss` would start at its parent's."""
    child, peak = psutil.Popen([sys.executable, "-c", program, *arguments]), 0
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(it.memory_info().rss for it in (child, *child.children(recursive=True))))
        time.sleep(0.02)
    if child.returncode:
        raise RuntimeError("The measured program failed.")
    return peak


def run_python(program: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, stdout=subprocess.DEVNULL)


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
