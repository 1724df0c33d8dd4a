"""What every result has: whether it is whole, and a way to be saved."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from os import PathLike
from typing import Any, ClassVar


class Status(StrEnum):
    WHOLE = "whole"
    CANCELLED = "cancelled"
    """Stopped before it was done. A snapshot of work that is still going reads the same."""
    FAILED = "failed"
    UNKNOWN = "unknown"
    """Read from a file that records no status and has no ending."""

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, kw_only=True)
class Result:
    """A trace, a comparison, or any other kind in `api/result_kinds.py`. Each also has the `request` that made it."""

    status: Status = Status.WHOLE
    problem: str | None = None
    """Why it failed."""

    writer: ClassVar[Callable[[Any, str | PathLike[str]], None]]
    """Set by the package's `__init__`, because file formats and HTML are built on top of this module."""

    displayer: ClassVar[Callable[[Any], str | None]]
    reporter: ClassVar[Callable[[Any], str]]
    """These are set in the same way."""

    def _repr_html_(self) -> str | None:
        """What a notebook shows."""
        return Result.displayer(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON, which opens again; or export it, if the name ends in `.csv`, `.html` or `.md`."""
        Result.writer(self, path)

    def markdown(self) -> str:
        """A short report to paste: the verdict, the table, the worst examples and the command that reproduces it."""
        return Result.reporter(self)
