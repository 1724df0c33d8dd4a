"""What decides the analysis of a log."""

from dataclasses import dataclass, field

from inspector.common.errors import InspectorError, check_whole
from inspector.trace.settings import check_brakes

LONGEST_OUTPUT = 10_000_000
MOST_GROUPINGS = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class LogRequest:
    files: tuple[str, ...]
    fields: dict[str, str] = field(default_factory=dict)
    """Where each part of a call is, for a wrapper that we do not know."""
    by: tuple[str, ...] = ()
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    """These two ask what another limit or stop sequence would have done."""

    def __post_init__(self) -> None:
        if not self.files:
            raise InspectorError("Name at least one log file.")
        if len(self.by) > MOST_GROUPINGS:
            raise InspectorError(f"A log can be grouped by at most {MOST_GROUPINGS} fields.")
        if self.max_tokens is not None:
            check_whole("max_tokens", self.max_tokens, 1, LONGEST_OUTPUT)
        check_brakes((), self.stop, 1)
