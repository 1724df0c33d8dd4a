"""How long a model's sampled answers run, and the sentence that says so."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from inspector.analysis.intervals import Estimate
from inspector.analysis.length_curve import LengthCurve, Limit
from inspector.common.wording import count, quote
from inspector.trace.matcher import Ending
from inspector.trace.patterns import STOPPED
from inspector.trace.stop_rule import Reason
from inspector.trace.turn import Turn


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
        return list(filter(None, map(self._curve.share_cut, range(self._curve.longest + 1))))

    def share_cut(self, max_tokens: int) -> Estimate | None:
        """None when samples were themselves cut before reaching that length."""
        return self._curve.share_cut(max_tokens) if self.is_complete else None

    def limit_for(self, share: float) -> Limit:
        limit = self._curve.limit_for(share)
        if not self.is_complete:
            return Limit(share, needs="the missing samples")
        return Limit(share, needs="answers with text") if 2 * len(self.empty) > len(self.endings) else limit

    @cached_property
    def _curve(self) -> LengthCurve:
        return LengthCurve(
            Counter(ending.tokens for ending in self.endings if ending.reason in STOPPED),
            Counter(ending.tokens for ending in self.endings if ending.reason not in STOPPED),
            sum(ending.reason is Reason.CONTEXT_LIMIT for ending in self.endings),
        )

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
