"""Models side by side on one prompt, generating or scoring a given answer."""

import streamlit as st

from inspector.analysis.compare_models import Comparison
from inspector.analysis.readiness import readiness
from inspector.findings.trace import diagnose
from inspector.render.comparison_view import named_traces
from inspector.render.eos_chart import eos_curves
from inspector.ui.components import show_figure
from inspector.ui.pickers import kept
from inspector.ui.trace_card import trace_card


def results(comparison: Comparison) -> None:
    if not (named := named_traces(comparison)):
        return
    key = "scored" if comparison.is_scored else "generated"
    for number, (name, trace) in enumerate(named):
        if comparison.is_scored:
            trace_card(name, trace, f"{key}_{number}", sentence=readiness(trace).sentence)
        else:
            trace_card(name, trace, f"{key}_{number}", findings=diagnose(trace))
    unit = st.segmented_control("Line up by", ["token", "character"], required=True, **kept(f"cmp_unit_{key}"))
    show_figure(eos_curves(named, unit or "token"), f"curves_{key}")
