"""The length of the output for every eos_bias, as a staircase."""

from inspector.analysis.bias_sweep import BiasSweep
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, Figure, chart_text, vertical_line
from inspector.trace.stop_rule import Reason


def bias_chart(swept: BiasSweep, now: float) -> Figure | None:
    """None unless the trace knows at least two endings."""
    known = [row for row in swept.rows if row.ending.reason is not Reason.UNRECORDED]
    if len(known) < 2:
        return None
    left, right = min(now, known[0].highest, 0) - 1, max(now, known[-1].lowest) * 1.1 + 1
    treads = [
        {
            "x": [max(left, row.lowest), min(right, row.highest)],
            "y": [row.ending.tokens] * 2,
            "mode": "lines+markers",
            "line": {"color": STYLES[row.ending.reason].colour, "width": 4},
            "marker": {"size": [8, 0]},
            "hovertext": chart_text(f"{row.label}: {row.outcome}"),
            "hoverinfo": "text",
            "showlegend": False,
        }
        for row in known
    ]
    label = {"x": now, "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False, "text": f"now {now:+g}"}
    layout = {
        "xaxis": {"title": {"text": "eos_bias"}, "range": [left, right], "zeroline": False},
        "yaxis": {"title": {"text": "tokens"}, "rangemode": "tozero"},
        "shapes": [vertical_line(now, GREY)],
        "annotations": [label],
    }
    return Figure(treads, layout, 240, "The length of the output for each eos_bias")
