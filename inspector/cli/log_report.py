"""A log's report, written for a terminal."""

from inspector.analysis.logs.log_report import LogReport, limit_text
from inspector.cli.analysis_report import print_findings
from inspector.cli.terminal import output, plain_table, print_line
from inspector.common.wording import one_line
from inspector.render.log_view import group_rows, log_detail

_LISTED_BAD_ROWS, _LISTED_PERIODS = 20, 12


def print_log_report(report: LogReport) -> None:
    print_line(report.summary, "bold")
    print_line(log_detail(report), "dim")
    for field, groups in report.groupings:
        columns, rows = group_rows(report, groups)
        _print_table(one_line(field), columns, rows)
    if len(periods := report.timeline.widened(_LISTED_PERIODS).rows) > 1:
        rows = [
            [f"{start:%Y-%m-%d %H:%M:%S}", f"{(calls := sum(counts.values())):,}"]
            + [f"{counts[outcome] / calls:.1%}" if outcome in counts else "" for outcome in report.counts]
            for start, counts in periods
        ]
        _print_table("from (UTC)", ["calls", *report.counts], rows)
    print_findings(report.findings)
    limits = [[f"{limit.share:.0%}", limit_text(limit)] for limit in report.limits]
    _print_table("to let this many finish", ["max_tokens (95% interval)"], limits)
    print_line(report.basis, "dim")
    for sentence in report.what_ifs:
        print_line(sentence)
    for row in report.bad_rows[:_LISTED_BAD_ROWS]:
        print_line(one_line(f"{row.place}: {row.problem}"), "yellow")
    if report.bad_row_count > _LISTED_BAD_ROWS:
        print_line(f"And {report.bad_row_count - _LISTED_BAD_ROWS:,} more bad rows.", "yellow")


def _print_table(first: str, figures: list[str], rows: list[list[str]]) -> None:
    table = plain_table(first, *(f">{column}" for column in figures))
    for row in rows:
        table.add_row(*map(one_line, row))
    output.print(table)
