"""A result as the output of a notebook's cell.

It is the exported page in a frame, which keeps its styles, ids and selection apart from the notebook's and from other
outputs. A small script draws the charts, because Plotly would add megabytes to every cell.
"""

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.check_model import ModelCheck
from inspector.analysis.compare_models import Comparison
from inspector.analysis.explanation import Explanation
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.logs.log_report import LogReport
from inspector.render import html_export
from inspector.render.html_export import Page
from inspector.render.safe_html import asset, safe
from inspector.render.without_paths import without_paths
from inspector.trace.result import Result
from inspector.trace.trace import Trace

MOST_STEPS = 2_000
"""Of a prompt set. Later rows are in the table and cannot be opened."""


def notebook_html(result: Result) -> str | None:
    """None for a result that has no page, which a notebook then shows as text."""
    if (page := _page(without_paths(result))) is None:
        return None
    document = html_export.document(page, asset("svg_chart.js") + asset("notebook.js"), asset("notebook.css"))
    # Single quotes, because the page is full of double ones.
    source = document.decode().replace("&", "&amp;").replace("'", "&#39;")
    return f'<iframe title="{safe(page.title)}" style="width:100%;height:640px;border:0" srcdoc=\'{source}\'></iframe>'


def _page(result: Result) -> Page | None:
    match result:
        case Trace():
            return html_export.trace_page(result)
        case Comparison():
            return html_export.comparison_page(result, MOST_STEPS)
        case Gate():
            return html_export.gate_page(result, MOST_STEPS)
        case Forecast():
            return html_export.forecast_page(result)
        case ModelCheck():
            return html_export.check_page(result)
        case Explanation():
            return html_export.explanation_page(result)
        # Histograms and time axes need Plotly.
        case Audit():
            return html_export.audit_page(result)._replace(chart=None)
        case LogReport():
            return html_export.log_page(result)._replace(chart=None)
    return None
