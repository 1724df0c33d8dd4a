"""Scene 12: a limit that falls inside a tool call."""

import streamlit as st

from inspector.tutorial import tour_runs
from inspector.ui.pickers import kept
from inspector.ui.tour.stage import FullPage, Scene, braked, caption, in_inspect, show

FIX = "fix_call"
_TOO_FEW = 22


def cut_call() -> FullPage:
    run = tour_runs.WEATHER
    is_fixed = st.toggle(f"Fix it: raise max_tokens from {_TOO_FEW} to {run.tokens}", **kept(f"tour_{FIX}"))
    trace = braked(run) if is_fixed else braked(run, max_tokens=_TOO_FEW)
    what = "JSON that breaks off" if trace.turn.ended_inside_call else "the whole call"
    caption(
        "A tool call is made of tokens too, and a limit can cut it. Shown one example, this model writes its own.",
        f"Your code gets {what}, with finish_reason “{trace.ending.finish_reason}”.",
    )
    show(trace)
    return in_inspect(trace)


SCENES = (Scene("Mistake 5: a limit that cuts a tool call", (tour_runs.WEATHER,), cut_call),)
