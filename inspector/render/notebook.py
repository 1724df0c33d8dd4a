"""A result as the output of a notebook's cell.

It is the exported page in a frame, which keeps its styles, ids and selection apart from the notebook's and from other
outputs. A small script draws the charts, because Plotly would add megabytes to every cell.
"""

from collections.abc import Callable
from typing import Any

from inspector.render import html_export
from inspector.render.html_export import Page
from inspector.render.safe_html import asset, safe

MOST_STEPS = 2_000
"""Of a prompt set. Later rows are in the table and cannot be opened."""


def notebook_html(page: Page) -> str:
    document = html_export.document(page, asset("svg_chart.js") + asset("notebook.js"), asset("notebook.css"))
    # Single quotes, because the page is full of double ones.
    source = document.decode().replace("&", "&amp;").replace("'", "&#39;")
    return f'<iframe title="{safe(page.title)}" style="width:100%;height:640px;border:0" srcdoc=\'{source}\'></iframe>'


def with_fewer_steps(page_of: Callable[[Any, int], Page]) -> Callable[[Any], Page]:
    return lambda result: page_of(result, MOST_STEPS)


def without_chart(page_of: Callable[[Any], Page]) -> Callable[[Any], Page]:
    """For histograms and time axes, which need Plotly."""
    return lambda result: page_of(result)._replace(chart=None)
