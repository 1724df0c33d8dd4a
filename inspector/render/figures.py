"""What every Plotly chart shares."""

import html
from typing import Any, NamedTuple

from inspector.common.wording import one_line

PLOT_MARGINS = {"l": 70, "r": 12, "t": 34, "b": 40}
GREY = "#85898f"
# For series that are not brakes. Dashes tell them apart as well as hues do.
SERIES = (("#7b68d9", "solid"), ("#d55e00", "dash"), ("#1aa7b8", "dot"), ("#b8962e", "dashdot"), (GREY, "longdash"))

Spec = dict[str, Any]


class Figure(NamedTuple):
    lines: list[Spec]
    layout: Spec
    height: int
    description: str

    @property
    def spec(self) -> Spec:
        legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
        layout = {"margin": PLOT_MARGINS, "height": self.height, "legend": legend} | self.layout
        return {"data": self.lines, "layout": layout}


def chart_text(text: str) -> str:
    """Plotly reads labels as HTML, and as LaTeX between dollar signs."""
    return html.escape(one_line(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def series_line(index: int) -> Spec:
    colour, dash = SERIES[index % len(SERIES)]
    return {"color": colour, "dash": dash, "width": 2}


def vertical_line(x: float, colour: str, **line: Any) -> Spec:
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": {"color": colour, **line}}
