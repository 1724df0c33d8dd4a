"""Every call of a log in a table to filter, and the chosen one explained."""

from itertools import islice

import streamlit as st

from inspector.analysis.logs.log_counter import CallRow
from inspector.common.wording import count, one_line
from inspector.ui.logs.log_runs import LogRun
from inspector.ui.logs.one_call import show_explanation
from inspector.ui.text_elements import note, reporting

_MOST_SHOWN = 2_000


@st.fragment
def call_table(run: LogRun) -> None:
    report = run.report
    with st.container(horizontal=True):
        outcome = st.selectbox("Outcome", list(map(str, report.counts)), None, placeholder="Any", key="log_outcome")
        code = st.selectbox("Finding", list(report.tallies), None, placeholder="Any", key="log_finding")
        models = sorted({row.model for row in run.rows if row.model})
        model = st.selectbox("Model", models, None, placeholder="Any", key="log_model")
        line = st.number_input("Line", 1, value=None, placeholder="Any", key="log_line")

    def matches(row: CallRow) -> bool:
        is_kind = outcome in (None, row.outcome) and (not code or code in row.findings.split())
        return is_kind and model in (None, row.model) and line in (None, row.line)

    shown = list(islice((index for index, row in enumerate(run.rows) if matches(row)), _MOST_SHOWN + 1))
    if not shown:
        note("No call matches.")
        return
    is_all, shown = len(shown) <= _MOST_SHOWN, shown[:_MOST_SHOWN]
    scope = f" Only the log's first {len(run.rows):,} calls are listed." if len(run.rows) < report.calls else ""
    note(f"{'' if is_all else 'The first '}{count(len(shown), 'call')}. Choose one to see why it ended.{scope}")
    grid = [_cells(run.rows[index], run.endings[index]) for index in shown]
    # A selection is a position, so it must not outlive the rows that it was made in.
    key = f"log_grid_{hash((id(run), outcome, code, model, line))}"
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key=key)
    for index in [shown[position] for position, _ in event.selection.cells] or (shown[:1] if line else []):
        st.subheader(f"Line {run.rows[index].line:,}", anchor=False)
        with reporting():
            show_explanation(run.explanation(index), "log_call")


def _cells(row: CallRow, ending: str) -> dict[str, object]:
    return {
        "line": row.line,
        "outcome": str(row.outcome),
        "tokens": row.output_tokens,
        "limit": row.max_tokens,
        "findings": row.findings,
        "model": row.model and one_line(row.model),
        "ends with": one_line(ending),
    }
