"""First come, first served, a few at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.common.progress import Progress


class Queue:
    def __init__(self, places: int) -> None:
        self._places = places
        self._tickets: list[object] = []  # those being served, then those waiting
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, progress: Progress) -> Iterator[None]:
        """While waiting, `progress` hears the place in the queue, and may raise to leave it."""
        ticket = object()
        try:
            with self._moved:
                self._tickets.append(ticket)
                while (place := self._tickets.index(ticket) + 1 - self._places) > 0:
                    progress(f"You are number {place} in the queue", None)
                    self._moved.wait(0.2)
            yield
        finally:
            with self._moved:
                self._tickets.remove(ticket)
                self._moved.notify_all()
