"""A log on its page: the sentence, the outcomes, the findings, the limits and the calls."""

import streamlit as st

from inspector.analysis.logs.log_counter import CallRow
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.tallies import NOT_GIVEN
from inspector.api.result_files import result_json
from inspector.api.result_kinds import kind_of
from inspector.calls.log_files import FIELD_ROLES
from inspector.common.wording import count, quote
from inspector.render import log_view as view
from inspector.storage.csv_output import to_csv
from inspector.ui import shell
from inspector.ui.components import show_figure
from inspector.ui.finding_cards import finding_cards
from inspector.ui.jobs import outcome
from inspector.ui.logs.call_table import call_table
from inspector.ui.logs.log_runs import LogRun, current_job
from inspector.ui.logs.suggestions import which_settings
from inspector.ui.pickers import DOWNLOAD, kept, kept_upload
from inspector.ui.save_panel import copy_button
from inspector.ui.text_elements import note, reporting


def log_view() -> None:
    with st.sidebar:
        upload = kept_upload("log_file", "A log: JSONL, JSON, CSV or Parquet, gzipped or not")
        st.caption("It stays in your session. It is not saved, and never goes into a link.")
        st.text_input("Also group by", placeholder="feature, request.temperature", **kept("log_by"))
        st.text_input("Try a stop sequence", placeholder=r"\nQ:", **kept("log_stop"))
        if upload:
            _field_boxes()
    with st.container(), reporting():
        if not upload:
            note("Showing an example: real calls to small models under llama.cpp. Upload your own log at the left.")
        if run := outcome(current_job(upload)):
            _report(run)


def _field_boxes() -> None:
    with st.expander("Name the fields"):
        st.caption("For a wrapper that is not recognised. Each is a dotted path, such as `data.body`.")
        for role in FIELD_ROLES:
            st.text_input(role, **kept(f"log_field_{role}"))
        st.text_input("Encoding", placeholder="Detected", **kept("log_encoding"))


def _report(run: LogRun) -> None:
    report = run.report
    st.html(view.log_headline(report))
    if report.stop_effect:
        note(report.with_stops)
    tabs = {
        "Outcomes": lambda: _outcomes(report),
        "Findings": lambda: _findings(report),
        "Limit": lambda: _limit(report),
        "Which settings?": lambda: which_settings(run),
        "Calls": lambda: call_table(run),
        "Bad rows": lambda: _bad_rows(report),
        "Download": lambda: _downloads(run),
    }
    shell.lazy_tabs("log_tabs", {name: draw for name, draw in tabs.items() if name != "Bad rows" or report.bad_rows})


def _outcomes(report: LogReport) -> None:
    for index, (field, groups) in enumerate(report.groupings):
        if index and list(groups) == [NOT_GIVEN]:
            note(f"No row has a field called {quote(field)}.")
            continue
        show_figure(view.groups_chart(report, groups), f"log_groups_{index}")
        st.html(view.groups_table(report, field, groups))
        if len(groups) > view.MOST_GROUPS_SHOWN:
            note(f"These are the {view.MOST_GROUPS_SHOWN} largest groups. The JSON download has more.")
    if chart := view.timeline_chart(report):
        show_figure(chart, "log_timeline")


def _findings(report: LogReport) -> None:
    finding_cards(report.findings)
    note("A call can have several findings. Open any line under Calls." if report.tallies else "No call has a finding.")


@st.fragment
def _limit(report: LogReport) -> None:
    if report.curve.answers:
        longest = max(report.curve.longest, 2)
        start = min(report.limit_for(0.95).tokens or longest, longest)
        limit = st.slider("With a max_tokens of", 1, longest, start, key=f"log_limit_{longest}_{start}")
        note(report.with_limit(limit))
        show_figure(view.log_length_chart(report, limit), "log_lengths")
    st.html(view.log_limits_table(report))
    note(f"{report.basis} Brackets hold 95% intervals.")


def _bad_rows(report: LogReport) -> None:
    listed = "" if len(report.bad_rows) == report.bad_row_count else f" The first {len(report.bad_rows):,} are listed."
    note(f"{count(report.bad_row_count, 'row')} could not be read.{listed}")
    st.dataframe([{"line": row.place.line, "problem": row.problem} for row in report.bad_rows], hide_index=True)


def _downloads(run: LogRun) -> None:
    report = run.report

    def rows() -> bytes:
        return to_csv(CallRow._fields, (row._asdict() for row in run.rows))

    every = "Calls" if len(run.rows) == report.calls else f"The first {len(run.rows):,} calls"
    with st.container(horizontal=True):
        st.download_button(f"{every} as CSV", rows, "calls.csv", "text/csv", **DOWNLOAD)
        st.download_button("Report as JSON", lambda: result_json(report), "log.json", "application/json", **DOWNLOAD)
        st.download_button("Page as HTML", lambda: kind_of(report).html(report), "log.html", "text/html", **DOWNLOAD)
        copy_button(report, "log")
    note("The report quotes a few words from each of its examples.")
