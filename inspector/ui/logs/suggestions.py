"""Settings for a log's calls. Like the log, they stay in the session and never go into a link."""

import streamlit as st

from inspector.analysis.logs.tallies import NOT_GIVEN, OTHERS
from inspector.api.suggest import from_log
from inspector.common.wording import one_line
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.logs.log_runs import LogRun
from inspector.ui.suggestion_panel import criterion_input, show_suggestions
from inspector.ui.text_elements import note, reporting

_KEY = "log_suggest"


def which_settings(run: LogRun) -> None:
    state = st.session_state
    with reporting():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = st.selectbox(
                "Settings for",
                [None, *(name for name in run.report.models if name not in (NOT_GIVEN, OTHERS))],
                format_func=lambda name: "All the calls" if name is None else one_line(name),
                placeholder="All the calls",
                width=320,
                key=f"{_KEY}_model",
            )
            criterion = criterion_input(_KEY)
        if criterion is None:
            note("Type the pattern that an intact answer holds, then Enter.")
            return
        if state.get(f"{_KEY}_inputs") != (run, model, criterion):
            state[f"{_KEY}_inputs"] = run, model, criterion

            def find(job: Job) -> None:
                job.result = from_log(run.request, criterion, model, [run.content], progress=job.report)

            start_job(f"{_KEY}_job", find).wait(0.5)
        if result := outcome(state[f"{_KEY}_job"]):
            show_suggestions(result, _KEY)
