"""How many requests may be in flight to one server, across all visitors and models."""

import os
import threading
from contextlib import AbstractContextManager

from inspector.backends.server.waiting import holding
from inspector.common.errors import InspectorError
from inspector.common.wording import quote

CONCURRENCY_VARIABLE = "STOP_INSPECTOR_CONCURRENCY"
DEFAULT_CONCURRENCY, MOST_CONCURRENCY = 4, 256

_slots: dict[tuple[str, int], threading.Semaphore] = {}


def most_requests() -> int:
    setting = os.environ.get(CONCURRENCY_VARIABLE, "").strip() or str(DEFAULT_CONCURRENCY)
    if not (setting.isdecimal() and len(setting) < 10 and 1 <= int(setting) <= MOST_CONCURRENCY):
        raise InspectorError(
            f"{CONCURRENCY_VARIABLE} must be a whole number from 1 to {MOST_CONCURRENCY}, not {quote(setting)}."
        )
    return int(setting)


def request_slot(address: str) -> AbstractContextManager[None]:
    most = most_requests()
    return holding(_slots.setdefault((address, most), threading.Semaphore(most)))
