"""How long answers run, from samples of which some were cut before they finished.

A cut sample is censored: all that it shows is that the answer was longer. The Kaplan-Meier estimate uses
exactly that, so samples that hit the cap or are still being generated bias nothing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from math import ceil, log
from typing import Any, Literal

from inspector.analysis import intervals
from inspector.analysis.intervals import CONFIDENCE, Estimate
from inspector.common.errors import check_number
from inspector.common.wording import count
from inspector.trace.batch import Survey
from inspector.trace.matcher import Ending
from inspector.trace.patterns import STOPPED
from inspector.trace.trace import Trace

SHARES = (0.9, 0.95, 0.99)
MOST_SAMPLES = 5_000


@dataclass(frozen=True)
class Limit:
    """The smallest max_tokens that lets a share of answers finish, or what is needed to tell."""

    share: float
    tokens: int | None = None
    low: int | None = None
    high: int | None = None
    """None when the interval reaches past the longest sample."""
    needs: Literal["more samples", "longer samples"] | None = None

    @property
    def samples_needed(self) -> int:
        """With fewer, even the longest sample falls short of this share more than one time in twenty."""
        return ceil(log(1 - CONFIDENCE) / log(self.share))

    def __str__(self) -> str:
        if self.needs == "more samples":
            return f"unknown: needs {self.samples_needed:,} samples"
        if self.needs:
            return "unknown: too many samples were cut"
        return f"{self.tokens:,} ({self.low:,}{f'–{self.high:,}' if self.high else ' or more'})"


@dataclass(frozen=True)
class Forecast:
    endings: Sequence[Ending]
    survey: Survey | None = field(default=None, repr=False)

    @classmethod
    def of(cls, survey: Survey) -> "Forecast":
        """As far as the survey has got. A row that is still running counts as cut where it is."""
        return cls([row.ending for row in list(survey.rows.values()) if row.steps], survey)

    @property
    def traces(self) -> list[Trace]:
        return list(self.survey.traces().values()) if self.survey else []

    @cached_property
    def curve(self) -> list[Estimate]:
        """At index `n`, the share of answers that a max_tokens of `n` would cut."""
        finished = Counter(ending.tokens for ending in self.endings if ending.reason in STOPPED)
        cut = Counter(ending.tokens for ending in self.endings if ending.reason not in STOPPED)
        running, at_risk, informative = 1.0, len(self.endings), len(self.endings)
        curve = [Estimate(1.0, 1.0, 1.0)]
        for length in range(1, max((ending.tokens for ending in self.endings), default=0) + 1):
            running *= 1 - finished[length] / at_risk
            curve.append(intervals.share(running, informative))
            at_risk -= finished[length] + cut[length]
            informative -= cut[length]
        return curve

    def share_cut(self, max_tokens: int) -> Estimate | None:
        """None when samples were themselves cut before reaching that length."""
        if max_tokens < len(self.curve):
            return self.curve[max_tokens]
        return self.curve[-1] if self.curve[-1].value == 0 else None

    def limit_for(self, share: float) -> Limit:
        check_number("The share that must finish", share, 0.01, 0.9999)

        def first(bound: str) -> int | None:
            return next((n for n, point in enumerate(self.curve) if getattr(point, bound) <= 1 - share + 1e-9), None)

        if first("value") is None:
            return Limit(share, needs="longer samples")
        if len(self.endings) < Limit(share).samples_needed:
            return Limit(share, needs="more samples")
        return Limit(share, first("value"), first("low"), first("high"))

    def summary(self, max_tokens: int) -> str:
        limits = [self.limit_for(share) for share in (0.95, 0.9)]
        finished = sum(ending.reason in STOPPED for ending in self.endings)
        if known := next((limit for limit in limits if limit.tokens), None):
            advice = f"A max_tokens of {known.tokens:,} lets {known.share:.0%} of answers finish."
        elif limits[-1].needs == "longer samples":
            advice = f"Only {finished:,} of {count(len(self.endings), 'sample')} finished, too few to name a limit."
        else:
            advice = f"{count(len(self.endings), 'sample')} cannot support a limit."
        cut = self.share_cut(max_tokens)
        advice += f" The current {max_tokens:,} cuts {cut.as_share()}." if cut else ""
        return advice + " The server's counts are approximate." * any(ending.approximate for ending in self.endings)

    def document(self, max_tokens: int) -> dict[str, Any]:
        cut = self.share_cut(max_tokens)
        return {
            "summary": self.summary(max_tokens),
            "share_cut": cut and {"max_tokens": max_tokens} | cut._asdict(),
            "limits": [asdict(self.limit_for(share)) for share in SHARES],
            "curve": [point._asdict() for point in self.curve],
            "endings": [asdict(ending) for ending in self.endings],
            "seeds": [row.start.sampling.seed for row in self.survey.rows.values() if row.steps] if self.survey else [],
        }
