"""Results that are on someone's screen, kept in memory so that a link to one shows that very result.

An id cannot be guessed, so only those who are given the link can see an unsaved result.
"""

import secrets
import threading

from cachetools import LRUCache

from inspector.trace.batch import BatchResult
from inspector.trace.result import Result
from inspector.trace.trace import Trace

_MOST_STEPS = 150_000  # about 400 MB at ten scores a step
_OVERHEAD_STEPS = 100


def _size(result: Result) -> int:
    traces = [result] if isinstance(result, Trace) else []
    if isinstance(result, BatchResult):
        traces = [trace for batch in result.batches for trace in batch.traces.values()]
    steps = sum(len(trace.steps) + len(trace.prompt.tokens) // 10 for trace in traces)
    return min(_OVERHEAD_STEPS + steps, _MOST_STEPS // 2)  # a larger one is in its visitor's session anyway


_results: LRUCache[str, Result] = LRUCache(_MOST_STEPS, getsizeof=_size)
_lock = threading.Lock()


def hold(result: Result, result_id: str | None = None) -> str:
    """Returns its id. Holding it again under that id keeps it from being the next to go."""
    result_id = result_id or secrets.token_urlsafe(12)
    with _lock:
        if _results.get(result_id) is None:
            _results[result_id] = result
    return result_id


def held(result_id: str) -> Result | None:
    with _lock:
        return _results.get(result_id)
