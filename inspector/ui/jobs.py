"""Slow work on a thread of its own, so that the page stays live and a rerun does not lose it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import streamlit as st

from inspector.core.errors import InspectorError, gist
from inspector.core.model_info import ModelChoice
from inspector.ui.markup import note

if TYPE_CHECKING:
    from inspector.backends.pool import Pool
    from inspector.model import Model

POLL_SECONDS = 0.25
_first_use = threading.Lock()


class _Cancelled(BaseException):
    """Not an Exception, so that no handler inside a library mistakes it for a failure."""


class Job:
    """`work` runs with no access to Streamlit, and calls `report` often: that is where it gets cancelled."""

    def __init__(self, work: Callable[["Job"], None]) -> None:
        self.activity = "Starting"
        self.share: float | None = None
        self.problem: str | None = None
        self.cancelled = False
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    def report(self, activity: str, share: float | None) -> None:
        if self.cancelled:
            raise _Cancelled
        self.activity, self.share = activity, share

    def cancel(self) -> None:
        self.cancelled = True

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    @contextmanager
    def model(self, choice: ModelChoice) -> Iterator["Model"]:
        """The one shared copy of a model, loaded if need be."""
        pool = model_pool()
        from inspector.model import Model

        with pool.use(choice, self.report) as backend:
            yield Model(backend)

    def _run(self, work: Callable[["Job"], None]) -> None:
        try:
            work(self)
        except _Cancelled:
            pass
        except InspectorError as error:
            self.problem = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            self.problem = f"Something unexpected went wrong: {gist(error)}. The server's log has the details."


def model_pool() -> "Pool":
    with _first_use:  # transformers' lazy imports are not safe to race
        return _pool()


def pool_if_started() -> "Pool | None":
    """Never imports torch, which would stall the page."""
    return _pool() if _pool.cache_info().currsize else None


@cache
def _pool() -> "Pool":
    from inspector.backends.pool import Pool

    return Pool()


def job_status(job: Job) -> None:
    """Progress and a Cancel button, for a fragment that polls. Reruns the page when the job is over."""
    if job.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            note("Cancelling" if job.cancelled else job.activity + "…")
            st.progress(job.share or 0.0)
        st.button("Cancel", on_click=job.cancel, icon=":material/stop:", disabled=job.cancelled)
