"""Outcomes over time, in periods that widen as the log grows."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from inspector.calls.call import Outcome

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
# Each divides the next, so that periods merge exactly.
_PERIODS = {
    1: "second",
    10: "10 seconds",
    _MINUTE: "minute",
    10 * _MINUTE: "10 minutes",
    _HOUR: "hour",
    6 * _HOUR: "6 hours",
    _DAY: "day",
    7 * _DAY: "week",
    28 * _DAY: "4 weeks",
    364 * _DAY: "52 weeks",
}
_MOST_PERIODS = 60
_LAST_SECOND = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


@dataclass(slots=True)
class Timeline:
    seconds: int = 1
    """The length of each period."""
    periods: dict[int, dict[Outcome, int]] = field(default_factory=dict)
    """By their start, in seconds since 1970. Only those with calls."""

    @property
    def period_name(self) -> str:
        return _PERIODS.get(self.seconds, f"{self.seconds} seconds")

    @property
    def rows(self) -> list[tuple[datetime, dict[Outcome, int]]]:
        return [(datetime.fromtimestamp(start, UTC), counts) for start, counts in sorted(self.periods.items())]

    def add(self, time: float, outcome: Outcome) -> None:
        if not 0 < time < _LAST_SECOND:  # servers write 0 for "not known"
            return
        start = int(time) // self.seconds * self.seconds
        if (counts := self.periods.get(start)) is not None:
            counts[outcome] = counts.get(outcome, 0) + 1
            return
        self.periods[start] = {outcome: 1}
        wider = self.widened(_MOST_PERIODS)
        self.seconds, self.periods = wider.seconds, wider.periods

    def widened(self, most_periods: int) -> "Timeline":
        if len(self.periods) <= most_periods or self.seconds >= max(_PERIODS):
            return self
        return _merged([self], min(seconds for seconds in _PERIODS if seconds > self.seconds)).widened(most_periods)

    def __add__(self, other: "Timeline") -> "Timeline":
        return _merged([self, other], max(self.seconds, other.seconds)).widened(_MOST_PERIODS)


def _merged(timelines: list[Timeline], seconds: int) -> Timeline:
    periods: dict[int, dict[Outcome, int]] = {}
    for timeline in timelines:
        for start, counts in timeline.periods.items():
            merged = periods.setdefault(start // seconds * seconds, {})
            for outcome, calls in counts.items():
                merged[outcome] = merged.get(outcome, 0) + calls
    return Timeline(seconds, periods)
