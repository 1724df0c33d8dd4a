"""Why did a language model's output end where it did, and what would change that?

    model = inspector.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    trace = model.trace("Say hello.")
    trace.ending, trace.replay(stop=["!"])

Importing this package loads neither torch nor streamlit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inspector.analysis.diagnosis import diagnose
from inspector.analysis.engine_report import compare_engines
from inspector.analysis.finding import Finding
from inspector.analysis.prompt_sets import read_prompts
from inspector.analysis.readiness import readiness
from inspector.analysis.snippets import settings_for
from inspector.analysis.sweep import sweep
from inspector.core.ending import Ending
from inspector.core.errors import InspectorError
from inspector.core.rules import Reason
from inspector.core.steps import Step
from inspector.core.trace import Trace
from inspector.core.trace_file import open_trace
from inspector.core.verdict import verdict

if TYPE_CHECKING:
    from inspector.analysis.auditing.audit import audit
    from inspector.analysis.tokenizers.comparison import compare_tokenizers
    from inspector.checks import check
    from inspector.comparing import compare
    from inspector.model import Model, load
    from inspector.saved_runs import SavedRuns
    from inspector.views.export import export_html

__all__ = [
    "Ending",
    "Finding",
    "InspectorError",
    "Model",
    "Reason",
    "SavedRuns",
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
    "open_trace",
    "read_prompts",
    "readiness",
    "settings_for",
    "sweep",
    "verdict",
]

_IMPORTED_ON_USE = {
    "Model": "inspector.model",
    "load": "inspector.model",
    "SavedRuns": "inspector.saved_runs",
    "export_html": "inspector.views.export",
    "check": "inspector.checks",
    "audit": "inspector.analysis.auditing.audit",
    "compare": "inspector.comparing",
    "compare_tokenizers": "inspector.analysis.tokenizers.comparison",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)
