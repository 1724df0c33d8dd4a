"""Whether the work in hand may download a model or contact a server. Work that a link starts may not."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from inspector.common.errors import InspectorError

_allowed = ContextVar("network_allowed", default=True)


class NeedsNetworkError(InspectorError):
    """The work would succeed if someone asked for it."""


def network_allowed() -> bool:
    return _allowed.get()


@contextmanager
def network(allowed: bool) -> Iterator[None]:
    before = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(before)
