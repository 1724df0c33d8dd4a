"""A large log read on every core. Each process goes through the whole file and analyses every nth line.

Skipping a line costs a tenth of analysing it, and this way line numbers and gzip need no special care.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from inspector.analysis.logs.log_counter import LogCounter
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.log_request import LogRequest
from inspector.calls.log_files import LogFile
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent

BYTES_PER_STRIPE = 16 * 2**20  # less is read before another process has started
_MOST_STRIPES = 8
_GZIP_RATIO = 8
# multiprocessing would run the caller's script again, and a fork is unsafe beside threads.
_WORKER = "import sys; sys.path[:] = sys.argv[1:]; from inspector.analysis.logs.stripes import serve; serve()"


def stripe_count(file: LogFile) -> int:
    path = Path(file.name).expanduser()
    name = path.name.lower()
    if file.content is not None or not name.removesuffix(".gz").endswith((".jsonl", ".ndjson")) or not path.is_file():
        return 1
    size = path.stat().st_size * (_GZIP_RATIO if name.endswith(".gz") else 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _MOST_STRIPES, size // BYTES_PER_STRIPE))


def count_stripe(counter: LogCounter, file: LogFile, stripe: int, stripes: int, progress: Progress = silent) -> None:
    for row in file.rows(progress, only=None if stripes == 1 else lambda line: line % stripes == stripe):
        counter.add(file.name, row)


@contextmanager
def other_stripes(request: LogRequest, file: LogFile, stripes: int) -> Iterator[list[Callable[[], LogReport]]]:
    """Starts on every stripe but the first. Yields a function for each, which waits for its report."""
    with ExitStack() as stack:
        workers = []
        for stripe in range(1, stripes):
            worker = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            assert worker.stdin
            worker.stdin.write(pickle.dumps((request, file, stripe, stripes)))
            worker.stdin.flush()
            workers.append(partial(_report_of, worker, file.name))
        yield list(workers)


def serve() -> None:
    request, file, stripe, stripes = pickle.load(sys.stdin.buffer)
    count_stripe(counter := LogCounter(request), file, stripe, stripes)
    pickle.dump(counter.report(), sys.stdout.buffer)


def _report_of(worker: subprocess.Popen[bytes], name: str) -> LogReport:
    output, _ = worker.communicate()
    if worker.returncode:
        raise InspectorError(f"A process that was reading part of {name} ended with status {worker.returncode}.")
    report: LogReport = pickle.loads(output)
    return report
