"""The kinds of result. A row here is all that a new kind needs in order to be saved, listed, opened and exported."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.check_model import ModelCheck
from inspector.analysis.compare_models import Comparison
from inspector.analysis.explanation import Explanation
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.suggest.suggested_settings import SuggestedSettings
from inspector.analysis.tracking.tracking_result import Tracking
from inspector.common.errors import InspectorError
from inspector.render import html_export
from inspector.render.csv_export import findings_csv, trace_csv
from inspector.render.notebook import notebook_html, with_fewer_steps, without_chart
from inspector.render.without_paths import without_paths
from inspector.trace.batch import BatchResult
from inspector.trace.result import Result
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict

_MODELS_LISTED = 4


class Kind(NamedTuple):
    name: str
    type: type[Result]
    summary: Callable[[Any], str]
    models: Callable[[Any], Iterable[str]]
    report: Callable[[Any], dict[str, Any]]
    """Derived figures, for other programs."""
    to_csv: Callable[[Any], bytes]
    page: Callable[[Any], html_export.Page]
    notebook_page: Callable[[Any], html_export.Page] | None = None
    """A lighter page, if a notebook needs one."""

    def csv(self, result: Result) -> bytes:
        return self.to_csv(without_paths(result))

    def html(self, result: Result) -> bytes:
        return html_export.page_html(self.page(without_paths(result)))

    def notebook(self, result: Result) -> str:
        return notebook_html((self.notebook_page or self.page)(without_paths(result)))


def _summary(result: Any) -> str:
    return str(result.summary)


def _batch_models(result: BatchResult) -> list[str]:
    return [request.settings.model.typed for request in result.request]


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "trace",
            Trace,
            verdict,
            lambda trace: [trace.model.choice.typed],
            lambda trace: {"verdict": verdict(trace), "ending": asdict(trace.ending), "turn": trace.turn.document()},
            trace_csv,
            html_export.trace_page,
        ),
        Kind(
            "comparison",
            Comparison,
            _summary,
            _batch_models,
            Comparison.document,
            Comparison.csv,
            html_export.comparison_page,
            with_fewer_steps(html_export.comparison_page),
        ),
        Kind("forecast", Forecast, _summary, _batch_models, Forecast.document, Forecast.csv, html_export.forecast_page),
        Kind(
            "gate",
            Gate,
            _summary,
            _batch_models,
            Gate.document,
            Gate.csv,
            html_export.gate_page,
            with_fewer_steps(html_export.gate_page),
        ),
        Kind(
            "tracking",
            Tracking,
            _summary,
            lambda tracking: [tracking.request.run.name],
            Tracking.document,
            Tracking.csv,
            html_export.tracking_page,
        ),
        Kind(
            "suggestion",
            SuggestedSettings,
            _summary,
            lambda result: [result.request.subject],
            SuggestedSettings.document,
            SuggestedSettings.csv,
            html_export.suggestion_page,
        ),
        Kind(
            "check",
            ModelCheck,
            _summary,
            lambda check: [check.name],
            ModelCheck.document,
            lambda check: findings_csv(check.findings),
            html_export.check_page,
        ),
        Kind(
            "audit",
            Audit,
            _summary,
            lambda audit: [audit.request.tokenizer],
            Audit.document,
            lambda audit: findings_csv(audit.findings),
            html_export.audit_page,
            without_chart(html_export.audit_page),
        ),
        Kind(
            "explanation",
            Explanation,
            lambda explanation: explanation.verdict,
            lambda explanation: [call.model for call in explanation.calls if call.model],
            Explanation.document,
            lambda explanation: findings_csv(explanation.findings),
            html_export.explanation_page,
        ),
        Kind(
            "log",
            LogReport,
            _summary,
            lambda report: list(report.models)[:_MODELS_LISTED],
            LogReport.document,
            lambda report: findings_csv(report.findings),
            html_export.log_page,
            without_chart(html_export.log_page),
        ),
    )
}


def kind_of(result: object) -> Kind:
    for kind in KINDS.values():
        if isinstance(result, kind.type):
            return kind
    raise InspectorError(f"A {type(result).__name__} is not a result that can be saved.")
