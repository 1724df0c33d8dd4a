"""One row as a trainer sees it: its tokens, its labels, and whether its stop tokens reach the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from inspector.common.errors import InspectorError

RowStatus = Literal["ok", "missing", "truncated", "masked"]
IGNORE_INDEX = -100


class RowDroppedError(InspectorError):
    """The trainer skips this row. The message says why."""


class TrainerFailsError(InspectorError):
    """The trainer raises an error on this row. The message says which."""


@dataclass(slots=True)
class Example:
    ids: list[int]
    """Before truncation."""
    status: RowStatus
    needed_length: int
    """The smallest maximum length that keeps its stop token, or would if it had one."""
    doubled: bool
    foreign: str | None
    """Another model's stop token, typed as text."""
    learned_from: int
    """The first position after the masked prompt."""
    assistant_mask: Sequence[int] | None
    pad_id: int | None
    kept_start: int
    kept_end: int
    """How many tokens truncation keeps at each end."""
    earlier: bool = False
    """The fault is at the end of an earlier turn, and the last turn ends well."""
    lost_text: str | None = None
    """What the template left out of the row, such as "a system message"."""
    dropped: bool = False
    """The trainer skips the row, since truncation leaves it nothing to learn."""
    unweighted: bool = False
    """A reply marked `weight: 0` is learned all the same."""
    split_every: int | None = None
    """Packing splits it into pieces of this length, and the first token of each is not learned."""

    def is_learned(self, position: int) -> bool:
        if self.split_every and position % self.split_every == 0:
            return False
        in_reply = self.assistant_mask is None or self.assistant_mask[position]
        return position >= self.learned_from and bool(in_reply) and self.ids[position] != self.pad_id

    def is_kept(self, position: int) -> bool:
        return not self.kept_start <= position < len(self.ids) - self.kept_end

    @property
    def is_cut(self) -> bool:
        return self.kept_start + self.kept_end < len(self.ids)

    @property
    def kept(self) -> list[int]:
        """The positions that survive truncation."""
        return [*range(self.kept_start), *range(len(self.ids) - self.kept_end, len(self.ids))]

    @property
    def labels(self) -> list[int]:
        return [self.ids[position] if self.is_learned(position) else IGNORE_INDEX for position in self.kept]

    def judge(self, turn_ends: Sequence[int | None]) -> None:
        """Set the status from the position of each learned turn's stop token, None where it has none."""
        self.status = self._fate(turn_ends[-1]) if turn_ends else "missing"
        if self.status == "ok":
            # A turn that is cut away whole, to keep the end of the row, teaches nothing wrong.
            faults = [fate for fate in map(self._fate, turn_ends[:-1]) if fate in ("missing", "masked")]
            if faults:
                self.status, self.earlier = faults[0], True

    def _fate(self, position: int | None) -> RowStatus:
        if position is None:  # no maximum length would cure it
            return "missing"
        if self.kept_start <= position and not (self.kept_start == 0 and self.is_kept(position)):
            return "truncated"
        if self.split_every and position % self.split_every == 0:
            return "truncated"
        return "ok" if self.is_learned(position) else "masked"


def judged(ids: list[int], labels: Sequence[int], turn_ends: Sequence[int | None], limit: int) -> Example:
    """A row from its ids and labels before truncation, of which the trainer keeps the first `limit`.

    `turn_ends` has the position of the stop token of each turn that is meant to be learned, or None if it has none.
    """
    last = turn_ends[-1] if turn_ends else None
    example = Example(
        ids=ids,
        status="ok",
        needed_length=(len(ids) if last is None else last) + 1,
        doubled=last is not None and (ids[last] in ids[last + 1 : last + 2] or ids[last] in ids[last - 1 : last]),
        foreign=None,
        learned_from=0,
        assistant_mask=[label != IGNORE_INDEX for label in labels],
        pad_id=None,
        kept_start=min(len(ids), limit),
        kept_end=0,
    )
    example.judge(turn_ends)
    return example
