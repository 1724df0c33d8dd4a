"""A trace or a comparison as one HTML file, drawn by the dashboard's own scripts, that needs no network."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any

from inspector.analysis.compare_models import Behaviour
from inspector.analysis.readiness import readiness
from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.findings.trace import diagnose
from inspector.render import model_comparison as comparison
from inspector.render.eos_chart import Named, eos_chart, eos_curves
from inspector.render.figures import PLOT_MARGINS, Figure
from inspector.render.ribbon_cells import cell_rows, trace_cells
from inspector.render.safe_html import (
    asset,
    finding_html,
    headline_html,
    icon,
    note_html,
    safe,
    style_sheet,
    table_html,
    text_html,
)
from inspector.render.step_scores import panel_data
from inspector.storage.files import write_whole
from inspector.storage.prompt_files import prompt_text
from inspector.trace.trace import Trace
from inspector.trace.verdict import finish_line, verdict

MOST_STEPS = 50_000
"""Of a prompt set. Later rows are in the table and cannot be opened."""
_SCRIPTS = ("shared", "ribbon", "step_panel", "export")
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def export_html(result: Trace | Sequence[Behaviour], path: str | PathLike[str]) -> None:
    """Write a trace, or what `compare` returned."""
    write_whole(path, trace_html(result) if isinstance(result, Trace) else comparison_html(result))


def trace_html(trace: Trace) -> bytes:
    return _page(verdict(trace), "", None, [_detail(trace)])


def comparison_html(results: Sequence[Behaviour]) -> bytes:
    named = [(result.name, trace) for result in results for trace in result.traces.values()]
    if named and len(results[0].survey.prompts) == 1:
        return side_by_side_html(named, scored=all(step.forced for _, trace in named for step in trace.steps))
    return set_html(results)


def side_by_side_html(named: Sequence[Named], scored: bool) -> bytes:
    sentences = [readiness(trace).sentence if scored else verdict(trace) for _, trace in named]
    rows = [
        [_opener(index, name), f"{'' if scored else icon(trace.ending.reason)} {safe(sentence)}"]
        for index, ((name, trace), sentence) in enumerate(zip(named, sentences, strict=True))
    ]
    top = comparison.scored_headline(named) if scored else comparison.generated_headline(named)
    details = [_detail(trace, sentence) for (_, trace), sentence in zip(named, sentences, strict=True)]
    curves = eos_curves(named, "character" if scored else "token")
    return _page("Comparison", top + table_html(["Model", "Ending"], rows), curves, details)


def set_html(results: Sequence[Behaviour]) -> bytes:
    if not (ran := [result for result in results if result.outcomes]):
        raise InspectorError("No prompt has finished, so there is nothing to export.")
    details: list[dict[str, Any]] = []
    rows, steps = [], 0
    for index, prompt in enumerate(ran[0].survey.prompts):
        rows.append(row := [safe(quote(prompt_text(prompt), 90))])
        for result in ran:
            label, trace = comparison.outcome_cell(result, index), result.traces.get(index)
            if trace and (steps := steps + len(trace.steps)) <= MOST_STEPS:
                row.append(_opener(len(details), label))
                details.append(_detail(trace))
            else:
                row.append(safe(label))
    problems = "".join(note_html(f"{it.name}: {it.survey.problem}") for it in results if it.survey.problem)
    grid = f'<div class="si-grid">{table_html(["Prompt", *(it.name for it in ran)], rows)}</div>'
    top = comparison.set_headline(ran) + problems + comparison.set_table(ran) + grid
    return _page("Comparison", top, comparison.shares_chart(ran), details)


def _opener(index: int, label: str) -> str:
    return f'<button data-trace="{index}">{safe(label)}</button>'


def _detail(trace: Trace, sentence: str = "") -> dict[str, Any]:
    prompt = trace.prompt.text or prompt_text(trace.prompt.raw or trace.prompt.messages or "")
    texts = f"<h2>Returned text</h2>{text_html(trace.ending.text)}<h2>Prompt</h2>{text_html(prompt)}"
    return {
        "above": headline_html(trace.ending.reason, sentence or verdict(trace), finish_line(trace, trace.ending)),
        "cells": cell_rows(trace_cells(trace)),
        "focus": max(0, trace.ending.tokens - 1),
        "chart": eos_chart(trace).spec,
        "scores": panel_data(trace),
        "below": "".join(map(finding_html, diagnose(trace))) + texts,
    }


def _page(title: str, overview: str, chart: Figure | None, details: list[dict[str, Any]]) -> bytes:
    from plotly.offline import get_plotlyjs

    data = {"chart": chart and chart.spec, "traces": details, "margins": PLOT_MARGINS}
    parts = [asset(f"{name}.js").replace("export default function", f"function {name}") for name in _SCRIPTS]
    # Inside a script element, only a "<" could end it.
    payload = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{safe(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width">{style_sheet()}<style>{asset("export.css")}</style>'
        f'<main><section id="overview">{overview}<div id="overview-chart"></div></section>{asset("export.html")}</main>'
        f'<script id="data" type="application/json">{payload}</script>'
        f"<script>{get_plotlyjs()}</script><script>{''.join(parts)}</script></html>"
    ).encode(errors="backslashreplace")
