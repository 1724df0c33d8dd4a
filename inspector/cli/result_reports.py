"""Comparisons, forecasts, model checks and audits, written for a terminal."""

from functools import singledispatch

from rich.text import Text

from inspector.analysis.answer_lengths import AnswerLengths
from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.check_model import ModelCheck
from inspector.analysis.compare_models import Comparison, figure_rows
from inspector.analysis.explanation import Explanation
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.length_curve import SHARES
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.missing_rows import missing_rows, problems
from inspector.analysis.readiness import readiness
from inspector.analysis.setup_differences import SetupDifferences
from inspector.analysis.suggest.suggested_settings import SuggestedSettings
from inspector.analysis.tracking.tracking_result import Tracking
from inspector.api.result_files import report
from inspector.cli.analysis_report import print_findings
from inspector.cli.call_report import print_explanation
from inspector.cli.gate_report import print_gate
from inspector.cli.log_report import print_log_report
from inspector.cli.suggestion_report import print_suggestions
from inspector.cli.terminal import output, plain_table, print_json, print_line
from inspector.cli.tracking_report import print_tracking
from inspector.common.wording import one_line, quote
from inspector.render.ending_styles import STYLES
from inspector.trace.batch import BatchResult
from inspector.trace.result import Result
from inspector.trace.verdict import verdict

_CURVE_ROWS, _BAR_WIDTH = 12, 30
_LISTED_BAD_ROWS = 20
_MARKS = {True: "yes", False: "no", None: "–"}


def print_result(result: Result, json: bool) -> None:
    print_json(report(result)) if json else _print(result)


@singledispatch
def _print(result: Result) -> None:
    raise NotImplementedError


_print.register(Explanation, print_explanation)
_print.register(Gate, print_gate)
_print.register(LogReport, print_log_report)
_print.register(SuggestedSettings, print_suggestions)
_print.register(Tracking, print_tracking)


@_print.register
def _comparison(comparison: Comparison) -> None:
    for setup in comparison.differences:
        _print_differences(setup)
    if comparison.is_single:
        if missing := missing_rows(comparison.batches):
            print_line(missing, "bold")
        for model in comparison.complete:
            trace = model.traces[0]
            generated = f"{verdict(trace)}\n  {quote(trace.turn.answer, 200)}"
            print_line(one_line(model.name), "bold")
            print_line(f"  {readiness(trace).sentence if comparison.is_scored else generated}")
    else:
        print_line(comparison.summary, "bold")
        if models := comparison.complete:
            table = plain_table("with 95% intervals", *(one_line(model.name) for model in models))
            for reason, style in STYLES.items():
                if not comparison.is_scored and any(model.endings[reason].value for model in models):
                    shares = (model.endings[reason].as_share() for model in models)
                    table.add_row(Text(f"{style.icon} {style.name}", style.colour), *shares)
            for label, figures in figure_rows(models).items():
                table.add_row(label, *figures)
            output.print(table)
    _print_refusals(comparison)


@_print.register
def _forecast(forecast: Forecast) -> None:
    print_line(forecast.summary, "bold")
    for request, lengths in zip(forecast.request, forecast.series, strict=True):
        if lengths.is_complete:
            if len(forecast.series) > 1:
                print_line(f"\n{one_line(request.label)}")
            _print_lengths(lengths)
    _print_refusals(forecast)


@_print.register
def _check(check: ModelCheck) -> None:
    print_line(check.summary, "bold")
    matrix = plain_table("token", ">id", *(check.candidates[0].named_by if check.candidates else ()))
    for it in check.candidates:
        matrix.add_row(one_line(it.spelling or "unknown"), str(it.token_id), *map(_MARKS.get, it.named_by.values()))
    engines = plain_table(*check.engines)
    engines.add_row(
        *(Text(it, "" if check.engines[name] is not False else "red") for name, it in check.engine_outcomes.items())
    )
    output.print(matrix, engines)
    print_findings(check.findings)
    if check.diff:
        print_line(check.diff)


@_print.register
def _audit(audit: Audit) -> None:
    print_line(audit.summary, "bold")
    print_line(f"{audit.reading} {audit.length_advice}\n", "dim")
    print_findings(audit.findings)
    for place, problem in list(audit.bad_rows.items())[:_LISTED_BAD_ROWS]:
        print_line(f"{place}: {problem}")


def _print_differences(setup: SetupDifferences) -> None:
    print_line(one_line(setup.summary), "bold")
    for difference in setup.differences:
        print_line(f"  {one_line(difference.sentence)}")
        if difference.aspect != "stop tokens":  # whose sentences name the tokens
            print_line(f"    {one_line(setup.original)}: {difference.original}", "dim")
            print_line(f"    {one_line(setup.other)}: {difference.other}", "dim")
    print_line("")


def _print_lengths(lengths: AnswerLengths) -> None:
    limits = plain_table("to let this many finish", "max_tokens (95% interval)")
    for share in SHARES:
        limits.add_row(f"{share:.0%}", str(lengths.limit_for(share)))
    curve, points = plain_table(">max_tokens", "cuts", ""), lengths.curve
    for length in range(len(points) - 1, 0, -(1 + len(points) // _CURVE_ROWS))[::-1]:
        curve.add_row(f"{length:,}", points[length].as_share(), "█" * round(points[length].value * _BAR_WIDTH))
    output.print(limits, curve)


def _print_refusals(result: BatchResult) -> None:
    for problem in problems([batch for batch in result.batches if not batch.problem]):
        print_line(problem, "yellow")
