"""Where the output ends for every eos_bias, read off one trace."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from math import ceil, floor

from inspector.common.wording import one_line, tail
from inspector.trace.eos_bias import Bias
from inspector.trace.matcher import Ending
from inspector.trace.settings import LARGEST_BIAS
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_PER_UNIT = 100  # biases are tried in hundredths, so that each printed number works as it stands
_LIMIT = int(LARGEST_BIAS * _PER_UNIT)
_NAMED_IN_THE_SENTENCE = 2


@dataclass(frozen=True, slots=True)
class BiasRow:
    lowest: float
    highest: float
    ending: Ending

    @property
    def label(self) -> str:
        return f"{self.lowest:+g}" if self.lowest == self.highest else f"{self.lowest:+g} to {self.highest:+g}"

    @property
    def outcome(self) -> str:
        ending = self.ending
        if ending.reason is Reason.UNRECORDED:
            return f"needs the model from step {ending.tokens:,}"
        return f"ends at step {ending.tokens - 1:,}"

    @property
    def last_words(self) -> str:
        return "" if self.ending.reason is Reason.UNRECORDED else one_line(tail(self.ending.text, 40)) or "(no text)"


@dataclass(frozen=True, slots=True)
class BiasSweep:
    sentence: str
    rows: tuple[BiasRow, ...]
    """From the lowest bias to the highest, under the trace's other brakes."""


def sweep_bias(trace: Trace) -> BiasSweep:
    starts = sorted(_turning_points(trace))
    rows: list[BiasRow] = []
    for start, following in zip(starts, [*starts[1:], _LIMIT + 1], strict=True):
        row = BiasRow(start / _PER_UNIT, (following - 1) / _PER_UNIT, trace.replay(eos_bias=start / _PER_UNIT))
        if rows and replace(rows[-1].ending, note=None) == replace(row.ending, note=None):
            row = replace(rows.pop(), highest=row.highest)
        rows.append(row)
    return BiasSweep(_sentence(trace, rows), tuple(rows))


def _turning_points(trace: Trace) -> set[int]:
    """The biases, in hundredths, from which the ending may be another."""
    recorded = trace.as_recorded
    replay, own = recorded.bias_replay, recorded.brakes.eos_bias * _PER_UNIT
    above, below = range(ceil(own), _LIMIT + 1), range(floor(own), -_LIMIT - 1, -1)
    points = {-_LIMIT, above[0]}

    def narrowed(index: int, biases: range) -> range:
        """Those of the biases, going outwards from the recorded one, under which this step keeps its token."""

        def winner(bias: int) -> int | None:
            return replay.winner(index, Bias(trace.stop_ids, bias / _PER_UNIT))

        if not biases or (outermost := winner(biases[-1])) == replay.steps[index].token_id:
            return biases
        kept = bisect_left(biases, True, key=lambda bias: winner(bias) != replay.steps[index].token_id)
        settled = bisect_left(biases, True, kept, key=lambda bias: winner(bias) == outermost)
        points.update(biases[n] if biases.step > 0 else biases[n] + 1 for n in (kept, settled))
        return biases[:kept]

    for index in range(min(len(replay.steps), trace.brakes.max_tokens)):
        above, below = narrowed(index, above), narrowed(index, below)
    return {point for point in points if point <= _LIMIT}


def _sentence(trace: Trace, rows: list[BiasRow]) -> str:
    if not trace.stop_ids:
        return "No stop token is in force, so eos_bias has nothing to push."
    # Measured from no bias, so that the sentence holds still while the control moves.
    pushed = [row for row in rows if row.lowest > 0 and row.ending.reason is Reason.STOP_TOKEN]
    if pushed:
        first, *others = pushed[:_NAMED_IN_THE_SENTENCE]
        more = "".join(f", and {row.lowest:+g} at step {row.ending.tokens - 1:,}" for row in others)
        return f"An eos_bias of {first.lowest:+g} ends it at step {first.ending.tokens - 1:,}{more}."
    if rows[-1].ending.reason is not Reason.UNRECORDED:
        return "No positive eos_bias ends it sooner."
    reason = trace.as_recorded.bias_replay.obstacle or "its scores do not settle it"
    return f"This trace cannot tell which eos_bias would end it sooner: {reason}."
