"""Slow work on a thread of its own, so that the page stays live and a rerun does not lose it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import streamlit as st

from inspector.core.errors import InspectorError, gist
from inspector.core.model_info import ModelChoice
from inspector.core.recording import Recording
from inspector.core.wording import count
from inspector.ui.markup import alert, note
from inspector.ui.resources import model_pool

if TYPE_CHECKING:
    from inspector.model import Model

POLL_SECONDS = 0.25


class _Cancelled(BaseException):
    """Not an Exception, so that no handler inside a library mistakes it for a failure."""


class Job:
    """`work` runs with no access to Streamlit, and calls `report` often: that is where it gets cancelled."""

    def __init__(self, work: Callable[["Job"], None]) -> None:
        self.activity = "Starting"
        self.share: float | None = None
        self.problem: str | None = None
        self.result: Any = None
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

    def generate(self, model: "Model", recording: Recording) -> None:
        self.report("Reading the prompt", None)
        for _ in model.backend.generate([recording]):
            done = len(recording.steps)
            self.report(f"Generating: {count(done, 'token')}", min(1.0, done / recording.start.brakes.max_tokens))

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


def start_job(key: str, work: Callable[[Job], None]) -> Job:
    """In place of the visitor's earlier job of this kind."""
    if earlier := st.session_state.get(key):
        earlier.cancel()
    job = st.session_state[key] = Job(work)
    return job


def outcome(job: Job) -> Any:
    """The job's result once it is over. Until then its progress is shown, and afterwards its problem."""
    if follow(job):
        return None
    if job.problem:
        alert(job.problem)
    return job.result


def follow(job: Job) -> bool:
    """Show a job's progress for as long as it runs, and say whether it still does."""
    running = not job.finished
    if running:
        st.fragment(job_status, run_every=POLL_SECONDS)(job)
    return running


def job_status(job: Job) -> None:
    """Progress and a Cancel button, for a fragment that polls. Reruns the page when the job is over."""
    if job.finished:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            note("Cancelling" if job.cancelled else job.activity + "…")
            st.progress(job.share or 0.0)
        st.button("Cancel", on_click=job.cancel, icon=":material/stop:", disabled=job.cancelled)
