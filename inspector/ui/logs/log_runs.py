"""The Logs page's reading of a log, started again whenever the file or the controls change."""

from bisect import bisect_left
from dataclasses import dataclass, field

import streamlit as st

from inspector.analysis.explanation import Explanation
from inspector.analysis.logs.log_counter import CallRow
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.log_request import LogRequest
from inspector.api.explain import explain_row
from inspector.api.logs import find_row, run_logs
from inspector.calls.call import Call
from inspector.calls.log_files import FIELD_ROLES
from inspector.common.wording import unescape
from inspector.tutorial.example_log import example_log
from inspector.ui.jobs import Job, start_job

MOST_LISTED = 500_000
_ENDING_CHARACTERS = 80


@dataclass
class LogRun:
    """It lives in one visitor's session, and is never cached, saved or linked to."""

    request: LogRequest
    content: bytes
    report: LogReport = field(init=False)
    rows: list[CallRow] = field(default_factory=list)
    endings: list[str] = field(default_factory=list)
    """How each row's text ends."""
    _explained: tuple[int, Explanation] | None = None

    def read(self, job: Job) -> None:
        self.rows, self.endings = [], []
        self.report = run_logs(self.request, [self.content], self._list, job.report)
        job.result, job.problem = self if self.report.calls else None, self.report.problem

    def explanation(self, index: int) -> Explanation:
        """Of the response that this row is a choice of."""
        if not self._explained or self._explained[0] != index:
            line = self.rows[index].line
            first = bisect_left(self.rows, line, key=lambda row: row.line)
            place = sum(not row.choice for row in self.rows[first : index + 1]) - 1
            row = find_row(self.request, [self.content], self.request.files[0], line, place)
            self._explained = index, explain_row(row)
        return self._explained[1]

    def _list(self, row: CallRow, call: Call) -> None:
        if len(self.rows) < MOST_LISTED:
            text = call.tool_calls[-1].arguments if call.tool_calls else call.answer or call.error or call.reasoning
            self.rows.append(row)
            self.endings.append(text[-_ENDING_CHARACTERS:])


def current_job(upload: tuple[str, bytes] | None) -> Job:
    state, example = st.session_state, example_log()
    name, content = upload or (example.name, example.content or b"")
    # The example's fields are known, and the boxes for them are hidden while it shows.
    paths = {role: state.get(f"log_field_{role}", "").strip() for role in FIELD_ROLES if upload}
    request = LogRequest(
        files=(name,),
        fields={role: path for role, path in paths.items() if path},
        by=tuple(dict.fromkeys(filter(None, map(str.strip, state.log_by.split(","))))),
        encoding=(state.get("log_encoding") or None) if upload else None,
        stop=tuple(filter(None, [unescape(state.log_stop)])),
    )
    if state.get("log_inputs") != (request, content):
        state.log_inputs = request, content
        start_job("log_job", LogRun(request, content).read).wait(0.3)
    job: Job = state.log_job
    return job
