"""Models over a set of prompts or finished answers: shares of each ending, and a grid that opens any trace."""

import streamlit as st

from inspector.analysis.compare_models import Comparison
from inspector.common.wording import one_line
from inspector.findings.trace import diagnose
from inspector.render.comparison_view import outcome_cell, set_table, shares_chart
from inspector.storage.prompt_files import prompt_text
from inspector.ui.components import show_figure
from inspector.ui.text_elements import note
from inspector.ui.trace_card import trace_card


def results(comparison: Comparison) -> None:
    if complete := comparison.complete:
        show_figure(shares_chart(complete), "shares")
        st.html(set_table(complete))
    if any(model.outcomes for model in comparison):
        _grid(comparison)


def _grid(comparison: Comparison) -> None:
    note("Choose a cell to see its trace.")
    prompts = comparison.request[0].prompts
    columns = {f"{number}. {model.name}": model for number, model in enumerate(comparison, 1) if model.outcomes}
    cells = {name: [outcome_cell(model, index) for index in range(len(prompts))] for name, model in columns.items()}
    grid = {"prompt": [one_line(prompt_text(prompt)[:200]) for prompt in prompts]} | cells
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key="cmp_grid")
    for row, column in event.selection.cells:
        if column in columns and row in columns[column].traces:
            model = columns[column]
            title, trace = f"{model.name}, prompt {row + 1}", model.traces[row]
            if score := model.scores.get(row):
                trace_card(title, trace, "cell", sentence=score.sentence)
            else:
                trace_card(title, trace, "cell", findings=diagnose(trace))
