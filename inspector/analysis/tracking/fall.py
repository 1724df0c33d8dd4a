"""The rule that says where in a training run EOS's probability fell."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from inspector.analysis import intervals

# Shares of the best mean so far. They are apart, so that a mean that hovers near half is one fall.
_FALLEN, _RECOVERED = 0.5, 0.75
LEAST_DROP = 0.05
"""Below this, halving is the wandering of a model that has yet to learn to stop."""
RULE = (
    "A fall is a mean below half of the best earlier checkpoint's on the same answers, and at least "
    f"{LEAST_DROP * 100:.0f} points lower, where the 95% interval of the paired differences excludes zero."
)

Probabilities = Mapping[int, float]
"""EOS's at the end of each answer, by the answer's index."""


class Fall(NamedTuple):
    """Each is an index into the checkpoints."""

    best: int
    fell: int
    recovered: int | None = None
    """The first later checkpoint that is back at three quarters of the best or more."""


def find_fall(run: Sequence[Probabilities]) -> Fall | None:
    """The fall that lasts to the end of the run, or else the last one that it recovered from."""
    best, fall = 0, None
    for index, now in enumerate(run):
        if fall and fall.recovered is None:
            pairs = _pairs(run[fall.best], now)
            if pairs and not _is_below(_RECOVERED, pairs):
                fall = fall._replace(recovered=index)
        elif _has_fallen(_pairs(run[best], now)):
            fall = Fall(best, index)
        if fmean(now.values()) > fmean(run[best].values()):
            best = index
    return fall


def _pairs(before: Probabilities, now: Probabilities) -> list[tuple[float, float]]:
    return [(before[answer], now[answer]) for answer in before if answer in now]


def _is_below(share: float, pairs: list[tuple[float, float]]) -> bool:
    return sum(now for _, now in pairs) < share * sum(before for before, _ in pairs)


def _has_fallen(pairs: list[tuple[float, float]]) -> bool:
    if not _is_below(_FALLEN, pairs):
        return False
    drop = intervals.mean([before - now for before, now in pairs])
    return drop.value >= LEAST_DROP and drop.low > 0
