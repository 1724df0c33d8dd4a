"""One row as a trainer sees it: its tokens, its labels, and whether its stop token reaches the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

RowStatus = Literal["ok", "missing", "truncated", "masked"]
IGNORE_INDEX = -100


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

    def is_learned(self, position: int) -> bool:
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
