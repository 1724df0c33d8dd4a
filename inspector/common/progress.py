"""How slow work reports on itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[str, float | None], None]
"""Takes what is happening, and the share done if that is known. It may raise to abandon the work."""

_check: ContextVar[Callable[[], None]] = ContextVar("check_cancelled", default=lambda: None)


def silent(activity: str, share: float | None) -> None:
    """Report to nobody."""


class Cancelled(KeyboardInterrupt):
    """Raised from a progress report to stop the work. Whatever keeps its results on Ctrl+C keeps them on this."""


@contextmanager
def cancellable(check: Callable[[], None]) -> Iterator[None]:
    """While this thread waits on something else, `check` is called often. It raises to abandon the wait."""
    before = _check.set(check)
    try:
        yield
    finally:
        _check.reset(before)


def check_cancelled() -> None:
    _check.get()()
