"""A result as one HTML file, drawn by the dashboard's own scripts, that needs no network."""

import json
from typing import Any, NamedTuple

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.check_model import ModelCheck
from inspector.analysis.compare_models import Comparison
from inspector.analysis.explanation import Explanation
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.missing_rows import problems
from inspector.analysis.readiness import readiness
from inspector.analysis.suggest.suggested_settings import SuggestedSettings
from inspector.analysis.tracking.tracking_result import Tracking
from inspector.common.wording import quote
from inspector.findings.trace import diagnose
from inspector.render import comparison_view, log_view, suggestion_view
from inspector.render.audit_view import audit_headline, example_lengths_chart
from inspector.render.call_view import call_text_html, correction_html, verdict_html
from inspector.render.check_view import check_headline, check_tables
from inspector.render.eos_chart import eos_chart, eos_curves
from inspector.render.figures import PLOT_MARGINS, Figure
from inspector.render.forecast_view import forecast_headline, length_chart, limits_table
from inspector.render.gate_view import gate_overview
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
from inspector.render.tracking_view import checkpoints_table, tracking_chart, tracking_overview
from inspector.render.turn_view import parts_legend, returned_html
from inspector.storage.prompt_files import prompt_text
from inspector.trace.trace import Trace
from inspector.trace.verdict import finish_line, verdict

MOST_STEPS = 50_000
"""Of a prompt set. Later rows are in the table and cannot be opened."""
_SCRIPTS = ("shared", "ribbon", "step_panel", "export")
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


class Page(NamedTuple):
    title: str
    overview: str
    chart: Figure | None
    details: list[dict[str, Any]]
    """The traces that can be opened."""


def trace_page(trace: Trace) -> Page:
    return Page(verdict(trace), "", None, [_detail(trace)])


def comparison_page(comparison: Comparison, most_steps: int = MOST_STEPS) -> Page:
    top = comparison_view.comparison_headline(comparison) + "".join(map(note_html, problems(comparison.batches)))
    return _side_by_side(comparison, top) if comparison.is_single else _prompt_set(comparison, top, most_steps)


def forecast_page(forecast: Forecast) -> Page:
    notes = "".join(map(note_html, problems(forecast.batches)))
    return Page("Forecast", forecast_headline(forecast) + notes + limits_table(forecast), length_chart(forecast), [])


def gate_page(gate: Gate, most_steps: int = MOST_STEPS) -> Page:
    details: list[dict[str, Any]] = []
    rows, steps = [], 0
    for pair in gate.changed:
        rows.append(row := [safe(quote(gate.prompt_of(pair), 90)), pair.change])
        for side in (pair.baseline, pair.candidate):
            if (steps := steps + len(side.trace.steps)) <= most_steps:
                row.append(_opener(len(details), side.description))
                details.append(_detail(side.trace) | {"focus": min(pair.parted_at, len(side.trace.steps) - 1)})
            else:
                row.append(safe(side.description))
    changed = table_html(["Prompt", "Change", "Baseline", "Candidate"], rows) if rows else ""
    return Page("Gate", f'{gate_overview(gate)}<div class="si-grid">{changed}</div>', None, details)


def tracking_page(tracking: Tracking) -> Page:
    overview = f'{tracking_overview(tracking)}<div class="si-grid">{checkpoints_table(tracking)}</div>'
    return Page("Training run", overview, tracking_chart(tracking), [])


def suggestion_page(result: SuggestedSettings) -> Page:
    parts = [suggestion_view.suggestion_overview(result), suggestion_view.other_cuts(result)]
    parts += [f"<h2>Settings to paste</h2>{suggestion_view.settings_html(best)}" for best in result.suggestions[:1]]
    return Page("Suggested settings", "".join(parts), None, [])


def check_page(check: ModelCheck) -> Page:
    parts = [check_headline(check), *check_tables(check), *map(finding_html, check.findings)]
    if check.diff:
        parts.append(f"<h2>The corrected generation_config.json</h2>{text_html(check.diff)}")
    return Page("Model check", "".join(parts), None, [])


def audit_page(audit: Audit) -> Page:
    parts = [audit_headline(audit), *map(finding_html, audit.findings)]
    if audit.bad_rows:
        parts.append(table_html(["Bad row", "Problem"], [list(map(safe, row)) for row in audit.bad_rows.items()]))
    return Page("Training data audit", "".join(parts), example_lengths_chart(audit), [])


def explanation_page(explanation: Explanation) -> Page:
    parts = [
        verdict_html(choice) + call_text_html(choice.call) + "".join(map(finding_html, choice.findings))
        for choice in explanation.choices
    ]
    details = [_tokens(trace) | {"above": "<h2>Tokens</h2>", "below": ""}] if (trace := explanation.trace) else []
    return Page("Explained call", "".join(parts) + correction_html(explanation), None, details)


def log_page(report: LogReport) -> Page:
    return Page("Log", log_view.log_overview(report), log_view.timeline_chart(report), [])


def _side_by_side(comparison: Comparison, top: str) -> Page:
    named, scored = comparison_view.named_traces(comparison), comparison.is_scored
    sentences = [readiness(trace).sentence if scored else verdict(trace) for _, trace in named]
    rows = [
        [_opener(index, name), f"{'' if scored else icon(trace.ending.reason)} {safe(sentence)}"]
        for index, ((name, trace), sentence) in enumerate(zip(named, sentences, strict=True))
    ]
    details = [_detail(trace, sentence) for (_, trace), sentence in zip(named, sentences, strict=True)]
    curves = eos_curves(named, "character" if scored else "token") if named else None
    return Page("Comparison", top + table_html(["Model", "Ending"], rows), curves, details)


def _prompt_set(comparison: Comparison, top: str, most_steps: int) -> Page:
    details: list[dict[str, Any]] = []
    rows, steps = [], 0
    for index, prompt in enumerate(comparison.request[0].prompts):
        rows.append(row := [safe(quote(prompt_text(prompt), 90))])
        for model in comparison:
            label, trace = comparison_view.outcome_cell(model, index), model.traces.get(index)
            if trace and (steps := steps + len(trace.steps)) <= most_steps:
                row.append(_opener(len(details), label))
                details.append(_detail(trace, model.scores[index].sentence if comparison.is_scored else ""))
            else:
                row.append(safe(label))
    grid = f'<div class="si-grid">{table_html(["Prompt", *(model.name for model in comparison)], rows)}</div>'
    if not (complete := comparison.complete):
        return Page("Comparison", top + grid, None, details)
    top += comparison_view.set_table(complete) + grid
    return Page("Comparison", top, comparison_view.shares_chart(complete), details)


def _opener(index: int, label: str) -> str:
    return f'<button data-trace="{index}">{safe(label)}</button>'


def _detail(trace: Trace, sentence: str = "") -> dict[str, Any]:
    prompt = trace.prompt.text or prompt_text(trace.prompt.raw or trace.prompt.messages or "")
    texts = f"<h2>Returned text</h2>{returned_html(trace)}<h2>Prompt</h2>{text_html(prompt)}"
    if trace.model.capabilities.continues and not trace.model.capabilities.reloads:
        texts += note_html(f"{trace.model.name} was an object in a program's memory, and cannot be loaded by name.")
    return _tokens(trace) | {
        "above": headline_html(trace.ending.reason, sentence or verdict(trace), finish_line(trace, trace.ending)),
        "below": "".join(map(finding_html, diagnose(trace))) + texts,
    }


def _tokens(trace: Trace) -> dict[str, Any]:
    return {
        "cells": cell_rows(trace_cells(trace)),
        "parts": parts_legend(trace.turn),
        "focus": max(0, trace.ending.tokens - 1),
        "chart": eos_chart(trace).spec,
        "scores": panel_data(trace),
    }


def document(page: Page, chart_script: str, style: str = "") -> bytes:
    """`chart_script` defines `plot(id, spec)`."""
    data = {"chart": page.chart and page.chart.spec, "traces": page.details, "margins": PLOT_MARGINS}
    parts = [asset(f"{name}.js").replace("export default function", f"function {name}") for name in _SCRIPTS]
    # Inside a script element, only a "<" could end it.
    payload = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{safe(page.title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width">{style_sheet()}'
        f"<style>{asset('export.css')}{style}</style>"
        f'<main><section id="overview">{page.overview}<div id="overview-chart"></div></section>'
        f'{asset("export.html")}</main><script id="data" type="application/json">{payload}</script>'
        f"<script>{chart_script}</script><script>{''.join(parts)}</script></html>"
    ).encode(errors="backslashreplace")


def page_html(page: Page) -> bytes:
    from plotly.offline import get_plotlyjs

    return document(page, f"{get_plotlyjs()};\n{asset('plotly_chart.js')}" if page.chart or page.details else "")
