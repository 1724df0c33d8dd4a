"""Models over a set of prompts: shares of each ending, and a grid that opens any trace."""

import json
from collections.abc import Sequence

import streamlit as st

from inspector.analysis.comparison import Behaviour, behaviour, comparison_csv, comparison_document, figures, summary
from inspector.analysis.prompt_sets import prompt_text
from inspector.analysis.survey import Survey
from inspector.core.rules import Reason
from inspector.core.settings import Brakes
from inspector.core.style import STYLES
from inspector.core.wording import one_line
from inspector.ui import shell
from inspector.ui.figures import chart_text, show_chart
from inspector.ui.markup import headline, note, reason_label, safe, table
from inspector.ui.pickers import DOWNLOAD


def results(surveys: Sequence[Survey], brakes: Brakes) -> None:
    every = [behaviour(survey, brakes) for survey in surveys]
    if not (ran := [result for result in every if result.outcomes]):
        return
    caveat = "Brackets hold 95% intervals."
    if any(len(it.outcomes) + len(it.survey.refused) < len(it.survey.prompts) for it in ran):
        caveat += " Not every prompt has finished, and short answers finish first."
    if any(result.endings[Reason.UNRECORDED].value for result in ran):
        caveat += " Some rows need more steps for these brakes: press Run."
    headline(Reason.STOP_TOKEN if any(it.stopped for it in ran) else Reason.MAX_TOKENS, summary(every), caveat)
    reasons = [reason for reason in Reason if any(result.endings[reason].value for result in ran)]
    _shares(ran, reasons)
    rows = [[reason_label(reason), *(result.endings[reason].as_share() for result in ran)] for reason in reasons]
    rows += [[safe(label), *(figures(result)[label] for result in ran)] for label in figures(ran[0])]
    table(["", *(result.name for result in ran)], rows)
    _grid(ran)
    with st.container(horizontal=True):
        st.download_button("Rows as CSV", lambda: comparison_csv(every), "comparison.csv", "text/csv", **DOWNLOAD)
        as_json = lambda: json.dumps(comparison_document(every))  # noqa: E731
        st.download_button("Everything as JSON", as_json, "comparison.json", "application/json", **DOWNLOAD)


def _shares(ran: list[Behaviour], reasons: list[Reason]) -> None:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{STYLES[reason].icon} {STYLES[reason].name}",
            "x": [result.endings[reason].value for result in ran],
            "y": list(range(len(ran))),
            "texttemplate": STYLES[reason].icon + " %{x:.0%}",
            "textfont": {"color": "white"},
            "marker": {"color": STYLES[reason].colour},
            "hoverinfo": "skip",
        }
        for reason in reasons
    ]
    names = {"tickvals": bars[0]["y"], "ticktext": [chart_text(it.name) for it in ran], "autorange": "reversed"}
    layout = {"barmode": "stack", "xaxis": {"tickformat": ".0%", "range": [0, 1]}, "yaxis": names, "showlegend": True}
    show_chart(bars, layout, "shares", 80 + 36 * len(ran), "The share of each ending, for each model")


def _grid(ran: list[Behaviour]) -> None:
    note("Click a cell to open its trace in Inspect.")
    prompts = ran[0].survey.prompts
    columns = {f"{number}. {result.name}": result for number, result in enumerate(ran, 1)}
    cells = {name: [_cell(result, index) for index in range(len(prompts))] for name, result in columns.items()}
    grid = {"prompt": [one_line(prompt_text(prompt)[:200]) for prompt in prompts]} | cells
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key="cmp_grid")
    for row, column in event.selection.cells:
        if column in columns and row in columns[column].traces:
            shell.open_in_inspect(columns[column].traces[row])


def _cell(result: Behaviour, index: int) -> str:
    if (outcome := result.outcomes.get(index)) is None:
        return "skipped" if index in result.survey.refused else "not finished"
    style = STYLES[outcome.ending.reason]
    return f"{style.icon} {style.name}, {outcome.ending.tokens}" + ", loop" * outcome.loop + ", empty" * outcome.empty
