"""Models over a set of prompts: shares of each ending, and a grid that opens any trace."""

import json
from collections.abc import Sequence

import streamlit as st

from inspector.analysis.compare_models import Behaviour, behaviour, comparison_csv, comparison_document
from inspector.common.wording import one_line
from inspector.findings.trace import diagnose
from inspector.render.html_export import set_html
from inspector.render.model_comparison import outcome_cell, set_headline, set_table, shares_chart
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import Survey
from inspector.trace.settings import Brakes
from inspector.ui.components import show_figure
from inspector.ui.pickers import DOWNLOAD, html_download
from inspector.ui.text_elements import note
from inspector.ui.trace_card import trace_card


def results(surveys: Sequence[Survey], brakes: Brakes) -> None:
    every = [behaviour(survey, brakes) for survey in surveys]
    if not (ran := [result for result in every if result.outcomes]):
        return
    st.html(set_headline(ran))
    show_figure(shares_chart(ran), "shares")
    st.html(set_table(ran))
    _grid(ran)
    with st.container(horizontal=True):
        st.download_button("Rows as CSV", lambda: comparison_csv(every), "comparison.csv", "text/csv", **DOWNLOAD)
        as_json = lambda: json.dumps(comparison_document(every))  # noqa: E731
        st.download_button("Everything as JSON", as_json, "comparison.json", "application/json", **DOWNLOAD)
        html_download(lambda: set_html(every), "comparison.html")


def _grid(ran: list[Behaviour]) -> None:
    note("Choose a cell to see its trace.")
    prompts = ran[0].survey.prompts
    columns = {f"{number}. {result.name}": result for number, result in enumerate(ran, 1)}
    cells = {name: [outcome_cell(result, index) for index in range(len(prompts))] for name, result in columns.items()}
    grid = {"prompt": [one_line(prompt_text(prompt)[:200]) for prompt in prompts]} | cells
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key="cmp_grid")
    for row, column in event.selection.cells:
        if column in columns and row in columns[column].traces:
            trace = columns[column].traces[row]
            trace_card(f"{columns[column].name}, prompt {row + 1}", trace, "cell", findings=diagnose(trace))
