"""The choice of stop sequences and max_tokens. It sees only the choosing half of the outputs."""

from collections.abc import Collection, Sequence
from math import ceil

from inspector.analysis.suggest.candidates import candidates, has_label, spelling
from inspector.analysis.suggest.intactness import JudgedOutput
from inspector.analysis.suggest.outputs import Cut, Output, Stop
from inspector.common.progress import Progress

MOST_STOPS = 4
_MOST_CHOICES = 3
_LEAST_GAIN = 0.02
"""As a share of all tokens. Less is not worth the risk that any stop sequence brings."""
_NEARLY_AS_GOOD, _WORTH_SHOWING = 0.9, 0.85
_HEADROOM, _ROUNDED_TO = 2, 16
_OPEN_ENDED_ROOM = 64
"""A chat answer, or one that no stop cuts, may add a few sentences, however short the others are."""


def cut_under(output: Output, stops: Sequence[Stop], max_tokens: int) -> Cut:
    return min([output.cut_at(max_tokens), *map(output.cut_by, stops)])


class Chooser:
    def __init__(self, rows: Sequence[JudgedOutput], progress: Progress) -> None:
        self._rows, self._progress = rows, progress
        self._least_gain = max(1, _LEAST_GAIN * sum(row.output.tokens for row in rows))
        self._cuts: dict[Stop, list[Cut]] = {}
        """Of each candidate that damages nothing."""
        self.disputed: list[str] = []
        """Sequences that would have been chosen, but on which engines disagree."""
        proposed = candidates([row.output for row in rows])
        for done, stop in enumerate(proposed):
            progress("Trying stop sequences", done / len(proposed))
            cuts = [row.output.cut_by(stop) for row in rows]
            if not any(map(JudgedOutput.is_damaged, rows, cuts)):
                self._cuts[stop] = cuts

    def choices(self) -> list[list[Stop]]:
        """The best sets first, each found without the stops that led the others. Empty if none helps."""
        found: list[list[Stop]] = []
        while len(found) < _MOST_CHOICES and (stops := self._greedy([it[0] for it in found])):
            found.append(stops)
        best = max(map(self._saving, found), default=0)

        def rank(stops: list[Stop]) -> tuple[int, bool, bool]:
            is_near = self._saving(stops) >= _NEARLY_AS_GOOD * best
            return -self._intact(stops), not is_near, not all(map(has_label, stops))

        return [it for it in sorted(found, key=rank) if it is found[0] or self._saving(it) >= _WORTH_SHOWING * best]

    def max_tokens(self, stops: Sequence[Stop], most: int) -> int:
        """Room for twice the longest intact answer, but no more than the run had."""
        limits = [1]
        for row, cut in zip(self._rows, self._combined(stops), strict=True):
            output = row.output
            if output.is_stopped or cut != output.whole:
                length = cut.tokens
            else:
                needed = output.tokens_for(max(output.own_end, row.needed or 0))
                length = max(output.protected.tokens, needed)
            is_open_ended = output.is_chat or cut == output.whole
            limits.append(max(_HEADROOM * length, length + (_OPEN_ENDED_ROOM if is_open_ended else 0)))
        return min(most, _ROUNDED_TO * ceil(max(limits) / _ROUNDED_TO))

    def _greedy(self, left_out: Collection[Stop]) -> list[Stop]:
        chosen: list[Stop] = []
        remaining = [stop for stop in self._cuts if stop not in left_out]
        while len(chosen) < MOST_STOPS and (stop := self._best_addition(chosen, remaining)):
            self._progress("Combining stop sequences", None)
            remaining.remove(stop)
            sequences = tuple(it for it in (*chosen, stop) if isinstance(it, str))
            if all(row.output.engines_agree(sequences) for row in self._rows):
                chosen.append(stop)
            elif not chosen and spelling(stop) not in self.disputed:
                self.disputed.append(spelling(stop))
        return chosen

    def _best_addition(self, chosen: Sequence[Stop], remaining: Sequence[Stop]) -> Stop | None:
        # Only answers that nothing cuts yet count, or a bare newline would be added for its last few tokens.
        uncut = [n for n, cut in enumerate(self._combined(chosen)) if cut == self._rows[n].output.whole]
        savings = {stop: [self._rows[n].tokens_saved(self._cuts[stop][n]) for n in uncut] for stop in remaining}
        gains = {
            stop: sum(saved)
            for stop, saved in savings.items()
            if sum(saved) >= self._least_gain and (has_label(stop) or sum(map(bool, saved)) > 1)
        }
        enough = _NEARLY_AS_GOOD * max(gains.values(), default=0)

        def preference(stop: Stop) -> tuple[int, bool, int, int]:
            return self._intact([*chosen, stop]), has_label(stop), sum(map(bool, savings[stop])), -len(spelling(stop))

        return max((stop for stop, gain in gains.items() if gain >= enough), key=preference, default=None)

    def _combined(self, stops: Sequence[Stop]) -> list[Cut]:
        return [min([row.output.whole, *(self._cuts[it][n] for it in stops)]) for n, row in enumerate(self._rows)]

    def _intact(self, stops: Sequence[Stop]) -> int:
        return sum(map(JudgedOutput.is_intact, self._rows, self._combined(stops)))

    def _saving(self, stops: Sequence[Stop]) -> int:
        return sum(map(JudgedOutput.tokens_saved, self._rows, self._combined(stops)))
