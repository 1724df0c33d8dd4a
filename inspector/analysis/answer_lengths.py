"""How long answers run, from samples of which some were cut before they finished.

A cut sample is censored: all that it shows is that the answer was longer. The Kaplan-Meier estimate uses
exactly that, so samples that hit the limit bias nothing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log
from typing import Literal

from inspector.analysis import intervals
from inspector.analysis.intervals import CONFIDENCE, Estimate
from inspector.common.errors import check_number
from inspector.common.wording import count, quote
from inspector.trace.matcher import Ending
from inspector.trace.patterns import STOPPED
from inspector.trace.stop_rule import Reason
from inspector.trace.turn import Turn

SHARES = (0.9, 0.95, 0.99)
_Need = Literal["more samples", "longer samples", "a longer context", "the missing samples", "answers with text"]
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
    needs: _Need | None = None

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
class AnswerLengths:
    endings: Sequence[Ending]
    is_complete: bool = True
    """False while samples are missing. They may be the long ones, so no share or limit is given."""
    turns: Sequence[Turn] = ()
    """The parts of each sample, where they are known."""

    @property
    def finished(self) -> int:
        return sum(ending.reason in STOPPED for ending in self.endings)

    @cached_property
    def empty(self) -> list[Ending]:
        """Answers that a stop token or stop sequence ended before any text or tool call. Reasoning is neither."""
        are_empty = [turn.is_empty for turn in self.turns] or [not ending.text.strip() for ending in self.endings]
        return [
            ending
            for ending, is_empty in zip(self.endings, are_empty, strict=True)
            if is_empty and ending.reason in STOPPED
        ]

    @property
    def reasoning_tokens(self) -> int:
        """In all the samples together."""
        return sum(turn.reasoning_tokens for turn in self.turns)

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
        if not self.is_complete:
            return None
        if max_tokens < len(self.curve):
            return self.curve[max_tokens]
        return self.curve[-1] if self.curve[-1].value == 0 else None

    def limit_for(self, share: float) -> Limit:
        check_number("The share that must finish", share, 0.01, 0.9999)

        def first(bound: str) -> int | None:
            return next((n for n, point in enumerate(self.curve) if getattr(point, bound) <= 1 - share + 1e-9), None)

        if not self.is_complete:
            return Limit(share, needs="the missing samples")
        if 2 * len(self.empty) > len(self.endings):
            return Limit(share, needs="answers with text")
        if first("value") is None:
            by_context = sum(ending.reason is Reason.CONTEXT_LIMIT for ending in self.endings)
            is_context = by_context > (1 - share + 1e-9) * len(self.endings)
            return Limit(share, needs="a longer context" if is_context else "longer samples")
        if len(self.endings) < Limit(share).samples_needed:
            return Limit(share, needs="more samples")
        return Limit(share, first("value"), first("low"), first("high"))

    def summary(self, max_tokens: int) -> str:
        limits, samples = [self.limit_for(share) for share in (0.95, 0.9)], count(len(self.endings), "sample")
        if limits[-1].needs == "answers with text":
            ((culprit, _),) = Counter(ending.matched or "" for ending in self.empty).most_common(1)
            return f"{len(self.empty):,} of {samples} are empty, mostly ended by {quote(culprit)}. No limit cures that."
        if known := next((limit for limit in limits if limit.tokens), None):
            sentences = [f"A max_tokens of {known.tokens:,} lets {known.share:.0%} of answers finish."]
        elif limits[-1].needs == "a longer context":
            sentences = [f"Only {self.finished:,} of {samples} finished: the context ran out, and no limit cures that."]
        elif limits[-1].needs == "longer samples":
            sentences = [f"Only {self.finished:,} of {samples} finished, too few to name a limit."]
        else:
            sentences = [f"{samples} cannot support a limit."]
        if (cut := self.share_cut(max_tokens)) and limits[-1].needs != "a longer context":
            sentences.append(f"The current {max_tokens:,} cuts {cut.as_share()}.")
        if self.reasoning_tokens:
            sentences.append(self._reasoning_summary())
        if self.empty:
            sentences.append(f"{len(self.empty):,} of the {samples} ended with no text.")
        if any(ending.approximate for ending in self.endings):
            sentences.append("The server's counts are approximate.")
        return " ".join(sentences)

    def _reasoning_summary(self) -> str:
        samples, tokens = len(self.endings), sum(ending.tokens for ending in self.endings)
        pairs = zip(self.endings, self.turns, strict=True)
        cut = sum(ending.reason not in STOPPED and turn.ended_in == "reasoning" for ending, turn in pairs)
        reasoning = self.reasoning_tokens / samples
        means = f"The samples average {tokens / samples:,.0f} tokens, {reasoning:,.0f} of them reasoning"
        return f"{means}; {cut:,} of {samples:,} ran out while reasoning." if cut else f"{means}."
