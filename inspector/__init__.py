"""Why did a language model's output end where it did, and what would change that?

    model = inspector.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    trace = model.trace("Say hello.")
    trace.ending, trace.replay(stop=["!"])

Importing this package loads neither torch nor streamlit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inspector.analysis.compare_engines import compare_engines
from inspector.analysis.engine_settings import settings_for
from inspector.analysis.readiness import readiness
from inspector.analysis.sweep import sweep
from inspector.api.result_files import export_html, open_result, open_trace, save_result
from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding
from inspector.findings.trace import diagnose
from inspector.storage.prompt_files import read_prompts
from inspector.trace.matcher import Ending
from inspector.trace.request import Request
from inspector.trace.result import Result, Status
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict

if TYPE_CHECKING:
    from inspector.analysis.compare_tokenizers import compare_tokenizers
    from inspector.api.audit import audit
    from inspector.api.check import check
    from inspector.api.compare import compare
    from inspector.api.model import Model, load
    from inspector.api.saved_runs import SavedRuns
    from inspector.api.try_fix import try_fix

__all__ = [
    "Ending",
    "Finding",
    "InspectorError",
    "Model",
    "Reason",
    "Request",
    "SavedRuns",
    "Status",
    "Step",
    "Trace",
    "audit",
    "check",
    "compare",
    "compare_engines",
    "compare_tokenizers",
    "diagnose",
    "export_html",
    "load",
    "open_result",
    "open_trace",
    "read_prompts",
    "readiness",
    "settings_for",
    "sweep",
    "try_fix",
    "verdict",
]

Result.writer = save_result

_IMPORTED_ON_USE = {
    "Model": "inspector.api.model",
    "load": "inspector.api.model",
    "SavedRuns": "inspector.api.saved_runs",
    "check": "inspector.api.check",
    "try_fix": "inspector.api.try_fix",
    "audit": "inspector.api.audit",
    "compare": "inspector.api.compare",
    "compare_tokenizers": "inspector.analysis.compare_tokenizers",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)
