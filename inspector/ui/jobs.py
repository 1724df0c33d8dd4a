"""Slow work on a thread of its own, so that the page stays live and a rerun does not lose it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import copy_context
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from inspector.api.model import Model
from inspector.common.cache_scope import cache_scope
from inspector.common.errors import InspectorError, gist
from inspector.common.network import NeedsNetworkError
from inspector.common.progress import Cancelled
from inspector.hosting import sharing
from inspector.trace.model_choice import ModelChoice
from inspector.ui.resources import shared_model
from inspector.ui.text_elements import alert, note

POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 5  # for a browser to reconnect


class Job:
    """`work` runs with no access to Streamlit, and calls `report` often: that is where it gets cancelled."""

    def __init__(self, work: Callable[["Job"], object]) -> None:
        visit = get_script_run_ctx()
        self._work, self._session = work, visit and visit.session_id
        self.start()

    def start(self) -> None:
        """Also starts a finished job again."""
        self.activity = "Starting"
        self.share: float | None = None
        self.problem: str | None = None
        self.result: Any = None
        self.cancelled = False
        self.needs_network = False
        self.why_stopped: str | None = None
        """Set if the work was stopped before it was done."""
        self._last_seen = time.monotonic()
        self._thread = threading.Thread(target=copy_context().run, args=(self._run,), daemon=True)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    def report(self, activity: str, share: float | None) -> None:
        if self._is_connected():
            self._last_seen = time.monotonic()
        if self.cancelled or time.monotonic() - self._last_seen > _PATIENCE_SECONDS:
            lost = f"Stopped, because this page lost its connection for {_PATIENCE_SECONDS} seconds."
            self.why_stopped = "Cancelled." if self.cancelled else lost
            raise Cancelled
        self.activity, self.share = activity, share

    def cancel(self) -> None:
        self.cancelled = True

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def model(self, choice: ModelChoice) -> AbstractContextManager[Model]:
        return shared_model(choice, self.report)

    def _is_connected(self) -> bool:
        return (
            not self._session or not st.runtime.exists() or st.runtime.get_instance().is_active_session(self._session)
        )

    def _run(self) -> None:
        cache_scope.set((self._session or "") if sharing.terms() else "")
        try:
            self._work(self)
        except Cancelled:
            pass
        except InspectorError as error:
            self.problem, self.needs_network = str(error), isinstance(error, NeedsNetworkError)
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            self.problem = f"Something unexpected went wrong: {gist(error)}. The server's log has the details."


def start_job(key: str, work: Callable[[Job], object]) -> Job:
    """In place of the visitor's earlier job of this kind."""
    if earlier := st.session_state.get(key):
        earlier.cancel()
    job = st.session_state[key] = Job(work)
    return job


def outcome(job: Job) -> Any:
    """The job's result once it is over. Until then its progress is shown, and afterwards why it fell short."""
    if follow(job):
        return None
    if job.problem:
        alert(job.problem)
    elif job.why_stopped:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Try again", f"again_{id(job)}", on_click=job.start, icon=":material/refresh:")
            note(job.why_stopped)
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
