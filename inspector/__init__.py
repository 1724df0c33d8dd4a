"""Why did a language model's output end where it did, and what would change that?

    model = inspector.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    trace = model.trace("Say hello.")
    trace.ending, trace.replay(stop=["!"])
    inspector.explain(response).verdict  # a provider's response, with no model

Each name is imported on first use, so importing this package loads neither torch nor streamlit.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from inspector.trace.result import Result, Status

if TYPE_CHECKING:
    from inspector.analysis.bias_sweep import sweep_bias
    from inspector.analysis.compare_engines import compare_engines
    from inspector.analysis.compare_tokenizers import compare_tokenizers
    from inspector.analysis.engine_settings import settings_for
    from inspector.analysis.explanation import Explanation
    from inspector.analysis.readiness import readiness
    from inspector.analysis.sweep import sweep
    from inspector.api.audit import audit
    from inspector.api.check import check
    from inspector.api.compare import compare
    from inspector.api.explain import explain
    from inspector.api.gate import gate
    from inspector.api.logs import read_logs
    from inspector.api.model import Model, load
    from inspector.api.result_files import export_html, open_result, open_trace
    from inspector.api.saved_runs import SavedRuns
    from inspector.api.stop_callback import StopCallback
    from inspector.api.suggest import suggest
    from inspector.api.track import track
    from inspector.api.try_fix import try_fix
    from inspector.api.wrap import wrap
    from inspector.calls.call import Outcome
    from inspector.common.errors import InspectorError
    from inspector.findings.finding import Finding
    from inspector.findings.trace import diagnose
    from inspector.storage.prompt_files import read_prompts
    from inspector.trace.matcher import Ending
    from inspector.trace.request import Request
    from inspector.trace.steps import Step
    from inspector.trace.stop_rule import Reason
    from inspector.trace.trace import Trace
    from inspector.trace.verdict import verdict

__all__ = [
    "Ending",
    "Explanation",
    "Finding",
    "InspectorError",
    "Model",
    "Outcome",
    "Reason",
    "Request",
    "SavedRuns",
    "Status",
    "Step",
    "StopCallback",
    "Trace",
    "audit",
    "check",
    "compare",
    "compare_engines",
    "compare_tokenizers",
    "diagnose",
    "explain",
    "export_html",
    "gate",
    "load",
    "open_result",
    "open_trace",
    "read_logs",
    "read_prompts",
    "readiness",
    "settings_for",
    "suggest",
    "sweep",
    "sweep_bias",
    "track",
    "try_fix",
    "verdict",
    "wrap",
]

_IMPORTED_ON_USE = {
    "Ending": "inspector.trace.matcher",
    "Explanation": "inspector.analysis.explanation",
    "Finding": "inspector.findings.finding",
    "InspectorError": "inspector.common.errors",
    "Model": "inspector.api.model",
    "Outcome": "inspector.calls.call",
    "Reason": "inspector.trace.stop_rule",
    "Request": "inspector.trace.request",
    "SavedRuns": "inspector.api.saved_runs",
    "Step": "inspector.trace.steps",
    "StopCallback": "inspector.api.stop_callback",
    "Trace": "inspector.trace.trace",
    "audit": "inspector.api.audit",
    "check": "inspector.api.check",
    "compare": "inspector.api.compare",
    "compare_engines": "inspector.analysis.compare_engines",
    "compare_tokenizers": "inspector.analysis.compare_tokenizers",
    "diagnose": "inspector.findings.trace",
    "explain": "inspector.api.explain",
    "export_html": "inspector.api.result_files",
    "load": "inspector.api.model",
    "open_result": "inspector.api.result_files",
    "open_trace": "inspector.api.result_files",
    "gate": "inspector.api.gate",
    "read_logs": "inspector.api.logs",
    "read_prompts": "inspector.storage.prompt_files",
    "readiness": "inspector.analysis.readiness",
    "settings_for": "inspector.analysis.engine_settings",
    "suggest": "inspector.api.suggest",
    "sweep_bias": "inspector.analysis.bias_sweep",
    "sweep": "inspector.analysis.sweep",
    "track": "inspector.api.track",
    "try_fix": "inspector.api.try_fix",
    "verdict": "inspector.trace.verdict",
    "wrap": "inspector.api.wrap",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_IMPORTED_ON_USE]


def _save_result(result: Result, path: str | PathLike[str]) -> None:
    from inspector.api.result_files import save_result

    save_result(result, path)


def _display_result(result: Result) -> str | None:
    """None for a result that has no page, which a notebook then shows as text."""
    from inspector.api.result_kinds import KINDS

    return next((kind.notebook(result) for kind in KINDS.values() if isinstance(result, kind.type)), None)


def _report_result(result: Result) -> str:
    from inspector.render.markdown_reports import result_markdown

    return result_markdown(result)


Result.reporter = _report_result
Result.writer = _save_result
Result.displayer = _display_result
