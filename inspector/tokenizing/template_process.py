"""A child process for chat templates, which is killed when one takes too much time or memory.

Jinja's sandbox bounds neither, and nothing inside a process can: one `**`, `*` or `==` runs in C until it is done.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any

import psutil

from inspector.common.errors import InspectorError
from inspector.trace.settings import LONGEST_PROMPT

MOST_SECONDS = 5.0
"""Of processor time for one chat, so that a busy machine does not make a healthy template fail."""
MOST_MEMORY = 512 * 2**20
_MOST_PROCESSES = 2  # so that one slow template does not hold everyone up
_WATCH_SECONDS = 0.02


class StoppedError(Exception):
    """The process passed a bound, or died. The message says which, with the template as its subject."""


class TemplateProcess:
    """Used by one thread at a time."""

    def __init__(self) -> None:
        worker = Path(__file__).with_name("template_worker.py")
        # Not multiprocessing: forking is unsafe beside threads, and spawning would run the caller's script again.
        command = [sys.executable, "-P", str(worker), str(MOST_MEMORY), str(LONGEST_PROMPT)]
        settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        try:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings,
            )
        except OSError as error:
            raise _not_started(error) from error
        assert self._child.stdin and self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout
        self._worker: psutil.Process | None = None
        self._busy, self._replies_read, self._closed = threading.Event(), 0, False
        self._cause = "crashed the process that renders it"
        self.is_reusable = True

    def wait_until_ready(self) -> None:
        if self._worker:
            return
        try:
            self._worker = psutil.Process(pickle.load(self._replies)[1])
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise _not_started(error) from error
        idle_memory = self._worker.memory_info().rss
        threading.Thread(target=self._watch, args=(self._worker, idle_memory), daemon=True).start()

    def send(self, chats: list[bytes], options: bytes) -> None:
        self._busy.set()
        with suppress(OSError):  # it has died, which `receive` reports
            pickle.dump((chats, options), self._requests)
            self._requests.flush()

    def receive(self) -> tuple[str, Any]:
        try:
            kind, content = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            raise StoppedError(self._cause) from None
        self._replies_read += 1
        if kind == "memory":
            raise StoppedError(_too_much_memory())
        return kind, content

    def rest(self) -> None:
        self._busy.clear()

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def close(self) -> None:
        self._closed = True
        self._busy.set()  # lets the watching thread end
        with suppress(psutil.NoSuchProcess):
            (self._worker or self._child).kill()
        with suppress(OSError), self._child:  # closes the pipes, and waits
            pass

    def _watch(self, worker: psutil.Process, idle_memory: int) -> None:
        replies_seen, started = -1, 0.0
        with suppress(psutil.NoSuchProcess):
            while self._busy.wait() and not self._closed:
                seconds = sum(worker.cpu_times()[:2])
                memory = worker.memory_info().rss - idle_memory
                if replies_seen != self._replies_read:
                    replies_seen, started = self._replies_read, seconds
                if memory > MOST_MEMORY / 4:  # compiled templates are cached, and would count against the next one
                    self.is_reusable = False
                if memory > MOST_MEMORY or seconds - started > MOST_SECONDS:
                    too_slow = f"did not finish within its limit of {MOST_SECONDS:g} seconds"
                    self._cause = _too_much_memory() if memory > MOST_MEMORY else too_slow
                    worker.kill()
                    return
                time.sleep(_WATCH_SECONDS)


@contextmanager
def template_process() -> Iterator[TemplateProcess]:
    """One that is already running, if it can be. An exception ends it, since replies may be left unread."""
    pool = _pool(os.getpid())
    process = pool.get()
    try:
        if process and not (process.is_reusable and process.is_alive):
            process.close()
            process = None
        process = process or TemplateProcess()
        process.wait_until_ready()
        yield process
        process.rest()
    except BaseException:
        if process:
            process.close()
        process = None
        raise
    finally:
        pool.put(process)


def start_ahead() -> None:
    """Have a process import its libraries while the caller loads a tokenizer or a model."""
    pool = _pool(os.getpid())
    with suppress(Empty, InspectorError):  # all are in use, or it fails again when it is needed
        process = pool.get_nowait()
        try:
            process = process or TemplateProcess()
        finally:
            pool.put(process)


@cache
def _pool(owner: int) -> LifoQueue[TemplateProcess | None]:
    """By process id, since a fork must not share its parent's pipes. None is a place with no process yet."""
    pool: LifoQueue[TemplateProcess | None] = LifoQueue()
    for _ in range(_MOST_PROCESSES):
        pool.put(None)

    @atexit.register
    def close_idle() -> None:
        if os.getpid() == owner:
            for process in filter(None, list(pool.queue)):
                process.close()

    return pool


def _not_started(error: Exception) -> InspectorError:
    return InspectorError(f"The process that renders chat templates did not start: {error}")


def _too_much_memory() -> str:
    return f"needs more than its limit of {MOST_MEMORY // 2**20} MiB of memory"
