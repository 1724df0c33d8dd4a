"""EOS's rank and probability at each step, with a marker for each brake."""

from collections.abc import Sequence
from math import log10

from inspector.common.wording import listed, percent
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, PLOT_MARGINS, Figure, Spec, chart_text, series_line, vertical_line
from inspector.render.ribbon_cells import brake_marks, brake_name
from inspector.trace.patterns import delivered, near_misses
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

Named = tuple[str, Trace]

_DOTS_UP_TO = 150
_RANKS_OF_A_SERVER = 1_000
_EOS_COLOUR = STYLES[Reason.STOP_TOKEN].colour


def eos_chart(trace: Trace, others: Sequence[Named] = ()) -> Figure:
    in_force = listed(trace.token(token_id).label for token_id in trace.stop_ids)
    lines = _eos_lines(trace, f"EOS: {in_force}", {"color": _EOS_COLOUR, "width": 2})
    if unheeded := [n for n in trace.model.stop_ids("template", "default") if n not in trace.stop_ids]:
        ranks = [step.eos(unheeded).rank for step in trace.steps]
        name = f"not a stop token here: {listed(trace.token(n).label for n in unheeded)}"
        lines.append({"y": ranks, "name": chart_text(name), "mode": "lines", "line": {"color": GREY, "dash": "dot"}})
    if close := near_misses(trace):
        ring = {"symbol": "circle-open", "size": 12, "color": _EOS_COLOUR, "line": {"width": 2}}
        ranks = [trace.steps[index].eos_rank for index in close]
        lines.append(
            {"x": close, "y": ranks, "name": "near miss", "mode": "markers", "marker": ring, "hoverinfo": "skip"}
        )
    for index, (name, other) in enumerate(others):
        lines = _eos_lines(other, name, series_line(index), range(other.ending.tokens)) + lines
    last = max(len(line["y"]) for line in lines)
    layout = _eos_axes([trace], "step", [-0.5, last - 0.5 + max(0.3, last / 200)]) | _brakes(trace)
    layout["margin"] = PLOT_MARGINS | {"autoexpand": False}  # the selection's cursor is placed from these
    layout["legend"] = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "maxheight": PLOT_MARGINS["t"] + 4}
    return Figure(lines, layout, 345, "EOS rank and probability at each step")


def eos_curves(named: Sequence[Named], unit: str) -> Figure:
    """Several runs overlaid, lined up by `token` or by `character`."""
    lines = []
    for index, (name, trace) in enumerate(named):
        x = [step.offset if unit == "character" else number for number, step in enumerate(delivered(trace))]
        lines += _eos_lines(trace, name, series_line(index), x)
    axes = _eos_axes([trace for _, trace in named], f"{unit}s before the step")
    return Figure(lines, axes, 340, "EOS rank and probability of each model")


def _eos_lines(trace: Trace, name: str, line: Spec, x: Sequence[float] | None = None) -> list[Spec]:
    """One run's rank line, and its probability line for the lower plot."""
    steps, name = trace.steps if x is None else trace.steps[: len(x)], chart_text(name)
    shared = {
        "x": list(range(len(steps)) if x is None else x),
        "name": name,
        "legendgroup": name,
        "line": line,
        "mode": "lines+markers" if len(steps) <= _DOTS_UP_TO else "lines",
        "marker": {"size": 4},
    }
    hover = [f"{chart_text(step.label)}: EOS {step.eos_place}, {percent(step.eos_probability)}" for step in steps]
    lines = [
        shared | {"y": [step.eos_rank for step in steps], "hovertext": hover, "hoverinfo": "text", "showlegend": True},
        shared
        | {"y": [step.eos_probability for step in steps], "yaxis": "y2", "hoverinfo": "skip", "showlegend": False},
    ]
    if any(step.eos_below for step in steps):  # a bound is no rank, so it gets a mark of its own and no line
        pointer = {"symbol": "triangle-down-open", "size": 7, "color": line["color"]}
        bounds = {"y": [step.eos_below or None for step in steps], "mode": "markers", "marker": pointer}
        lines.append(
            shared
            | bounds
            | {"name": "somewhere below", "legendgroup": f"{name} bound", "hovertext": hover, "hoverinfo": "text"}
        )
    return lines


def _eos_axes(traces: Sequence[Trace], x_title: str, x_range: list[float] | None = None) -> Spec:
    lowest_rank = max(trace.model.vocab_size or _RANKS_OF_A_SERVER for trace in traces)
    return {
        "hovermode": "x",
        "xaxis": {"title": {"text": x_title, "standoff": 4}, "range": x_range, "anchor": "y2", "zeroline": False},
        "yaxis": {
            "title": {"text": "EOS rank", "standoff": 6},
            "type": "log",
            "range": [log10(lowest_rank) + 0.1, -0.25],
            "dtick": 1,
            "domain": [0.32, 1],
            "fixedrange": True,
        },
        "yaxis2": {
            "title": {"text": "probability", "standoff": 6},
            "range": [-0.08, 1.08],
            "tickvals": [0, 1],
            "tickformat": ".0%",
            "domain": [0, 0.25],
            "fixedrange": True,
        },
    }


def _brakes(trace: Trace) -> Spec:
    full_height = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1}
    unsent = {"type": "rect", "x0": trace.ending.tokens - 0.5, "x1": len(trace.steps) - 0.5, "layer": "below"}
    shapes, labels = [full_height | unsent | {"fillcolor": GREY, "opacity": 0.14, "line": {"width": 0}}], []
    for row, (hit, acts) in enumerate(sorted(brake_marks(trace), key=lambda mark: mark[0].step)):
        style, x = STYLES[hit.reason], hit.step + 0.5
        shapes.append(vertical_line(x, style.colour, width=2 if acts else 1, dash="solid" if acts else "dash"))
        labels.append(
            {
                "text": f"{style.icon} {chart_text(brake_name(hit))}",
                "x": x,
                "xanchor": "right" if x > len(trace.steps) / 2 else "left",
                "y": 0.26 + 0.085 * (row % 8),
                "yref": "paper",
                "yanchor": "bottom",
                "showarrow": False,
                "font": {"color": "white"},
                "bgcolor": style.colour,
                "opacity": 1 if acts else 0.8,
            }
        )
    return {"shapes": shapes, "annotations": labels}
