"""A log's report: the sentence, outcomes by group and over time, and the limits."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from inspector.analysis.length_curve import Limit
from inspector.analysis.logs.log_report import LogReport, limit_of, limit_text
from inspector.analysis.logs.tallies import Group
from inspector.calls.call import COMPLETED, CUT, Outcome
from inspector.common.wording import count, listed, quote
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, Figure, Spec, chart_text, series_line, vertical_line
from inspector.render.limits_view import limits_html
from inspector.render.safe_html import finding_html, headline_html, note_html, safe, table_html
from inspector.trace.stop_rule import Reason

OUTCOME_COLOURS = {
    Outcome.FINISHED: STYLES[Reason.STOP_TOKEN].colour,
    Outcome.STOP_SEQUENCE: STYLES[Reason.STOP_SEQUENCE].colour,
    Outcome.TOOL_CALL: "#1aa7b8",
    Outcome.MAX_TOKENS: STYLES[Reason.MAX_TOKENS].colour,
    Outcome.CONTEXT_LIMIT: STYLES[Reason.CONTEXT_LIMIT].colour,
    Outcome.FILTERED: "#7b68d9",
    Outcome.ERROR: "#c8372d",
    Outcome.INTERRUPTED: "#b8962e",
    Outcome.UNKNOWN: GREY,
}
MOST_GROUPS_SHOWN = 20
_ROW_HEIGHT, _LONGEST_LABEL = 28, 40


def log_headline(report: LogReport) -> str:
    outcomes = report.counts.keys()
    reason = Reason.STOP_TOKEN if outcomes <= COMPLETED else Reason.MAX_TOKENS if outcomes & CUT else Reason.UNRECORDED
    return headline_html(reason, report.summary, log_detail(report))


def log_detail(report: LogReport) -> str:
    detail = f"{', '.join(report.request.files)}: {count(report.output_tokens, 'output token')} counted."
    if report.unknown_reasons:
        reasons = listed(f"{quote(reason)} ({calls:,})" for reason, calls in report.unknown_reasons.items())
        detail += f" Unknown reasons, as given: {reasons}."
    return detail


def log_overview(report: LogReport) -> str:
    """The whole report but its charts, as HTML."""
    parts = [log_headline(report), *(groups_table(report, *grouping) for grouping in report.groupings)]
    parts += [*map(finding_html, report.findings), log_limits_table(report)]
    parts += map(note_html, [report.basis, *report.what_ifs])
    if report.bad_rows:
        parts.append(table_html(["Bad row", "Problem"], [[safe(it.place), safe(it.problem)] for it in report.bad_rows]))
    return "".join(parts)


def group_rows(report: LogReport, groups: Mapping[str, Group]) -> tuple[list[str], list[list[str]]]:
    """The columns and rows, as plain text, of the largest groups."""
    columns = ["calls", *report.counts, "limit for 95%"]
    rows = [
        [
            name,
            f"{group.calls:,}",
            *(f"{group.share(outcome):.1%}" if outcome in group.counts else "" for outcome in report.counts),
            f"{limit.tokens:,}" if (limit := limit_of(group.curve, 0.95)).tokens else "unknown",
        ]
        for name, group in list(groups.items())[:MOST_GROUPS_SHOWN]
    ]
    return columns, rows


def groups_table(report: LogReport, field: str, groups: Mapping[str, Group]) -> str:
    columns, rows = group_rows(report, groups)
    remark = ""
    if all(row[-1] == "unknown" for row in rows):
        columns, rows = columns[:-1], [row[:-1] for row in rows]
        needed = Limit(0.95).samples_needed
        remark = note_html(f"No group's limit for 95% is known: that needs {needed} calls, few enough of them cut.")
    return table_html([field, *columns], [[safe(cell) for cell in row] for row in rows]) + remark


def log_limits_table(report: LogReport) -> str:
    return limits_html([], [[]], [report.limits], limit_text)


def groups_chart(report: LogReport, groups: Mapping[str, Group]) -> Figure:
    shown = list(groups.items())[:MOST_GROUPS_SHOWN]
    positions = list(range(len(shown)))
    bars = [
        _bars(outcome, [group.counts for _, group in shown], "x") | {"y": positions, "orientation": "h"}
        for outcome in report.counts
    ]
    names = [chart_text(name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…") for name, _ in shown]
    layout = {
        "xaxis": {"tickformat": ".0%", "range": [0, 1]},
        "yaxis": {"tickvals": positions, "ticktext": names, "autorange": "reversed", "automargin": True},
    }
    return _stacked(bars, layout, 90 + _ROW_HEIGHT * len(shown), "The share of each outcome in each group")


def timeline_chart(report: LogReport) -> Figure | None:
    timeline = report.timeline
    if len(rows := timeline.rows) < 2:
        return None
    middles = [(start + timedelta(seconds=timeline.seconds / 2)).isoformat() for start, _ in rows]
    place = {"x": middles, "width": 900 * timeline.seconds}  # in milliseconds, with a gap
    bars = [_bars(outcome, [counts for _, counts in rows], "y") | place for outcome in report.counts]
    layout = {
        "xaxis": {"type": "date", "title": {"text": f"UTC, a bar every {timeline.period_name}"}},
        "yaxis": {"tickformat": ".0%", "range": [0, 1]},
    }
    return _stacked(bars, layout, 260, "The share of each outcome over time")


def log_length_chart(report: LogReport, limit: int | None) -> Figure:
    lengths, points = zip(*report.curve.steps, strict=True)
    line: Spec = {"x": lengths, "y": [point.value for point in points], "mode": "lines", "hoverinfo": "x+text"}
    line |= {"line": series_line(0) | {"shape": "hv"}, "hovertext": [point.as_share() for point in points]}
    layout = {
        "hovermode": "x",
        "xaxis": {"title": {"text": "max_tokens"}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": "answers that it cuts"}, "tickformat": ".0%", "range": [0, 1.03]},
        "shapes": [vertical_line(limit, OUTCOME_COLOURS[Outcome.MAX_TOKENS])] if limit else [],
    }
    return Figure([line], layout, 260, "The share of answers that each limit would cut")


def _bars(outcome: Outcome, counts: Sequence[Mapping[Outcome, int]], axis: str) -> Spec:
    pairs = [(it.get(outcome, 0), sum(it.values())) for it in counts]
    return {
        "type": "bar",
        "name": str(outcome),
        axis: [calls / total for calls, total in pairs],
        "marker": {"color": OUTCOME_COLOURS[outcome]},
        "hovertext": [f"{outcome}: {calls:,} of {total:,}" for calls, total in pairs],
        "hoverinfo": "text",
    }


def _stacked(bars: list[Spec], layout: Spec, height: int, description: str) -> Figure:
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"}
    return Figure(bars, layout | {"barmode": "stack", "showlegend": True, "legend": legend}, height, description)
