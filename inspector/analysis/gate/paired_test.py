"""The verdict from paired counts: a sign test to fail, and a bound on the net loss to pass."""

from math import ceil, exp, hypot, lgamma, log
from typing import Literal, NamedTuple

from inspector.analysis import intervals

Verdict = Literal["pass", "regressed", "inconclusive"]

DEFAULT_MARGIN = 0.2  # about the least that 16 alike prompts can rule out
SIGNIFICANCE = 0.04  # a mid-p test at 0.05 fails an unchanged model just over 5% of the time at some sizes
MOST_PROMPTS_ADVISED = 10_000


class PairedCounts(NamedTuple):
    prompts: int
    worse: int
    """Prompts on which only the candidate has a fault."""
    better: int
    undecided: int = 0
    """They may be worse, so they stand in the way of a pass without counting towards a failure."""

    @property
    def p_value(self) -> float:
        """The chance of so many worse prompts, if a changed prompt were as likely to be better.

        This is the mid-p form, which counts half of the outcome seen. With few prompts the exact form fails an
        unchanged model far less often than it may, and so misses real faults.
        """
        changed = self.worse + self.better
        scale = lgamma(changed + 1) - changed * log(2)
        chances = [exp(scale - lgamma(n + 1) - lgamma(changed - n + 1)) for n in range(self.better + 1)]
        return sum(chances) - chances[-1] / 2

    @property
    def worst_case(self) -> float:
        """The top of the 95% interval for the share of worse prompts less that of better ones (Newcombe's method)."""
        if not self.prompts:
            return 1.0
        worse = intervals.share((self.worse + self.undecided) / self.prompts, self.prompts)
        better = intervals.share(self.better / self.prompts, self.prompts)
        return worse.value - better.value + hypot(worse.high - worse.value, better.value - better.low)

    def verdict(self, margin: float) -> Verdict:
        if self.p_value < SIGNIFICANCE:
            return "regressed"
        return "pass" if self.worst_case < margin else "inconclusive"

    def prompts_to_settle(self, margin: float) -> int | None:
        """How many prompts in all would give a verdict, if the shares stayed as they are."""
        prompts = max(self.prompts, 1)
        while (prompts := ceil(prompts * 1.02)) <= MOST_PROMPTS_ADVISED:
            worse, better, undecided = (round(count * prompts / max(self.prompts, 1)) for count in self[1:])
            if PairedCounts(prompts, worse, better, undecided).verdict(margin) != "inconclusive":
                return prompts
        return None
