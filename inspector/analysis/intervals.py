"""Estimates with 95% intervals."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_RESAMPLES = 1_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def as_share(self) -> str:
        return f"{self.value:.0%} ({self.low * 100:.0f}–{self.high:.0%})"

    def as_number(self) -> str:
        return f"{self.value:,.1f} ({self.low:,.0f}–{self.high:,.0f})"


def share(value: float, samples: int) -> Estimate:
    """Wilson's interval, which stays honest near 0 and 1 and for few samples."""
    weight = _Z**2 / samples
    centre = (value + weight / 2) / (1 + weight)
    spread = _Z * sqrt(max(0.0, value * (1 - value)) / samples + weight / (4 * samples)) / (1 + weight)
    return Estimate(value, min(value, max(0.0, centre - spread)), max(value, min(1.0, centre + spread)))


def mean(values: Sequence[float]) -> Estimate:
    """A seeded percentile bootstrap, since lengths are far from normal."""
    import numpy as np  # only here, so that commands without statistics start quickly

    distinct, times = np.unique(values, return_counts=True)
    resampled = np.random.default_rng(0).multinomial(len(values), times / len(values), _RESAMPLES)
    low, high = np.quantile(resampled @ distinct / len(values), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(fmean(values), float(low), float(high))
