"""The parts that run in the browser: the token ribbon, the selected step's scores, and charts."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any
from uuid import uuid4

import plotly.graph_objects as go
import streamlit as st

from inspector.render.figures import PLOT_MARGINS, Figure
from inspector.render.ribbon_cells import Cell, cell_rows
from inspector.render.safe_html import asset

_HAS_PLOTLY = "has_plotly"


def ribbon(
    cells: Sequence[Cell],
    key: str,
    *,
    label: str = "Tokens",
    focus: tuple[str, int] | None = None,
    follow: bool = False,
    opens_at: tuple[str, int] | None = None,
    on_stop: Callable[[str], None] | None = None,
) -> None:
    """`focus` makes tokens selectable: whenever its stamp changes, the selection moves to its step.

    `follow` keeps the newest token in view. `on_stop` gets text that the visitor chose as a stop sequence.
    `opens_at` scrolls to a cell whenever its stamp changes, and selects nothing.
    """
    _component("ribbon")(
        key=key,
        data={
            "cells": cell_rows(cells),
            "label": label,
            "focus": focus,
            "follow": follow,
            "opensAt": opens_at,
            "offersStop": bool(on_stop),
        },
        on_stop_change=lambda: on_stop and on_stop(st.session_state[key]["stop"]),
    )


def step_panel(
    data: str,
    key: str,
    chart_key: str | None = None,
    on_branch: Callable[[dict[str, Any]], None] | None = None,
    step: int | None = None,
) -> None:
    """Shows `step`, or else the selected one, and links the chart in the container `chart_key` to the selection."""
    linked = {"chart": f".st-key-{chart_key}", "margins": PLOT_MARGINS}
    _component("step_panel")(
        key=key,
        data={"trace": data, "step": step, "branches": bool(on_branch)} | linked,
        on_branch_change=lambda: on_branch and on_branch(st.session_state[key]["branch"]),
    )


def attribution_view(
    data: str,
    key: str,
    *,
    closest: tuple[int, str],
    last_step: int,
    measured_at: int,
    is_whole: bool,
    on_without: Callable[[int], None],
    on_measure: Callable[[int], None],
) -> None:
    """The prompt, tinted for the selected step. `closest` is a step to offer, with the words for it.

    A selection that is still on `last_step` moves to `measured_at`. `on_without` gets a part, `on_measure` a step.
    """
    steps = {"closest": closest[0], "closestIs": closest[1], "lastStep": last_step, "measuredAt": measured_at}
    _component("why_here")(
        key=key,
        data={"why": data, "isWhole": is_whole} | steps,
        on_without_change=lambda: on_without(st.session_state[key]["without"]["part"]),
        on_measure_change=lambda: on_measure(st.session_state[key]["measure"]["step"]),
    )


def copy_text(text: str, key: str) -> None:
    """Put it on the visitor's clipboard, and say whether that worked. Browsers allow it only just after a click."""
    _component("copy_text")(key=key, data={"text": text, "stamp": uuid4().hex})


def run_scripts(*names: str) -> None:
    """Run some of our scripts in the page. They take no room."""
    with st.container(key=f"script_{names[0]}"):
        source = "".join(asset(f"{name}.js") for name in names)
        st.html(f"<script>{source}</script>", unsafe_allow_javascript=True)


def show_figure(figure: Figure, key: str) -> None:
    """Loading Plotly blocks the browser, so a visit's first chart waits until the rest of the page is painted."""
    (_plot if st.session_state.get(_HAS_PLOTLY) else _plot_once_painted)(figure, key)


@st.fragment
def _plot_once_painted(figure: Figure, key: str) -> None:
    if st.session_state.get(_HAS_PLOTLY):
        _plot(figure, key)
    else:
        _component("painted")(
            key=f"before_{key}",
            height=figure.height,
            on_painted_change=lambda: st.session_state.update({_HAS_PLOTLY: True}),
        )


def _plot(figure: Figure, key: str) -> None:
    # Plotly takes these from sys.modules, where another thread may have left one half imported. An import waits.
    import_module("numpy")
    import_module("pandas")
    # Plotly's validation copies every point, and takes longer than the rest of a rerun.
    unchecked = go.Figure(figure.spec, _validate=False)
    st.plotly_chart(unchecked, key=key, height=figure.height, config={"displayModeBar": False}, alt=figure.description)


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    # Styles are shared with the page, and text can be selected only outside a shadow root.
    script = asset("shared.js") + asset(f"{name}.js")
    return st.components.v2.component(f"stop_inspector_{name}", js=script, isolate_styles=False)
