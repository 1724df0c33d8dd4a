"""Guessing the next tokens from earlier text. Checking several costs little more than generating one.

A guess never decides anything: every step is still chosen from the model's own scores.
"""

_CONTEXT = 3
_FEWEST, _MOST = 3, 31


class Guesser:
    def __init__(self) -> None:
        self._next_position: dict[tuple[int, ...], int] = {}
        self._indexed = _CONTEXT
        self._length = _FEWEST

    def guess(self, ids: list[int]) -> list[int]:
        """What followed the last few tokens when they last occurred. `ids` may only grow between calls."""
        for position in range(self._indexed, len(ids)):
            self._next_position[tuple(ids[position - _CONTEXT : position])] = position
        self._indexed = max(self._indexed, len(ids))
        source = self._next_position.get(tuple(ids[-_CONTEXT:]))
        if source is None:
            return []
        return [ids[source + n % (len(ids) - source)] for n in range(self._length)]

    def learn(self, all_right: bool) -> None:
        self._length = min(2 * self._length + 1, _MOST) if all_right else _FEWEST
