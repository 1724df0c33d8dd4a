"""Waiting for a server in a way that can be cancelled.

A thread that is blocked on a socket cannot be interrupted. So requests run on an event loop, where cancelling one
closes its connection, and the thread that waits for it checks for a cancel many times a second.
"""

import atexit
import os
import threading
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from inspector.common.progress import check_cancelled

POLL_SECONDS = 0.05
_MOST_QUEUED = 256
_END = object()

Deliver = Callable[[Any], Awaitable[None]]

_first_use = threading.Lock()


@contextmanager
def holding(slots: threading.Semaphore) -> Iterator[None]:
    while not slots.acquire(timeout=POLL_SECONDS):
        check_cancelled()
    try:
        yield
    finally:
        slots.release()


def received(request: Callable[[Deliver], Awaitable[None]]) -> Generator[Any, None, None]:
    """What the request delivers, as it arrives. Closing the generator cancels the request."""
    items: SimpleQueue[Any] = SimpleQueue()

    async def deliver(item: Any) -> None:
        items.put(item)
        while items.qsize() > _MOST_QUEUED:
            await anyio.sleep(POLL_SECONDS / 10)

    check_cancelled()
    with _first_use:
        portal = _portal(os.getpid())
    task = portal.start_task_soon(request, deliver)
    try:
        task.add_done_callback(lambda _: items.put(_END))
        while True:
            check_cancelled()
            try:
                item = items.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if item is _END:
                return task.result()
            yield item
    finally:
        task.cancel()


@cache
def _portal(owner: int) -> BlockingPortal:
    """By process id, since a fork has none of its parent's threads."""
    stack = ExitStack()
    portal = stack.enter_context(start_blocking_portal())

    @atexit.register
    def stop() -> None:
        if os.getpid() == owner:
            portal.call(portal.stop, True)  # cancels whatever is still running
            stack.close()

    return portal
