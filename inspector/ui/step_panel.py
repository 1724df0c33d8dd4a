"""The selected step's top-k scores. All steps go to the browser at once, so selecting needs no round trip."""

import json
import math
from collections.abc import Callable
from typing import Any

import streamlit as st

from inspector.core.steps import Step
from inspector.core.trace import Trace
from inspector.core.wording import one_line, percent, whole
from inspector.ui.figures import PLOT_MARGINS
from inspector.ui.ribbon import component


def panel_data(trace: Trace) -> str:
    """Worth keeping between reruns: it changes only with the steps and the stop tokens."""
    stop_ids = trace.stop_ids
    watched = {n: trace.token(n).spelling for n in (*stop_ids, *trace.model.stop_ids("template", "default"))}
    steps = [_step_data(step, watched, trace.sampling.greedy) for step in trace.steps]
    return json.dumps({"steps": steps, "stopIds": stop_ids}, separators=(",", ":"))


def step_panel(data: str, key: str, chart_key: str, on_branch: Callable[[dict[str, Any]], None] | None) -> None:
    """Also links the chart in the container `chart_key` to the selection."""
    component("step_panel")(
        key=key,
        data={"trace": data, "chart": f".st-key-{chart_key}", "margins": PLOT_MARGINS, "branches": bool(on_branch)},
        on_branch_change=lambda: on_branch and on_branch(st.session_state[key]["branch"]),
    )


def _step_data(step: Step, watched: dict[int, str], greedy: bool) -> list[Any]:
    """The chosen id, a summary line, and rows of id, text, rank, raw score, probability and bar length."""
    scores = [entry.score for entry in step.top]
    rows = [_row(it.token_id, it.text, 1 + scores.index(it.score), it.score, it.logprob) for it in step.top]
    listed = {entry.token_id for entry in step.top}
    # A raw score is its log-probability plus a constant, which the best entry gives.
    shift = step.top[0].score - step.top[0].logprob if step.top else math.nan
    for token_id, spelling in ({step.token_id: step.spelling} | watched).items():
        if token_id not in listed:
            score = step.score_of(token_id)
            logprob = score.logprob if score else step.logprob if token_id == step.token_id else None
            raw = math.nan if logprob is None else logprob + shift
            rows.append(_row(token_id, spelling, score.rank if score else None, raw, logprob))
    facts = [f"EOS rank {whole(step.eos_rank)}", f"EOS {percent(step.eos_probability)}"] if watched else []
    if watched and not greedy:
        facts[-1] += f", {percent(step.eos_sampled)} after sampling"
    if step.entropy is not None:
        facts.append(f"entropy {step.entropy:.2f}")
    facts += ["forced"] * step.forced + ["EOS forbidden"] * step.eos_banned
    place = f"id {step.token_id}, bytes {step.bytes.hex(' ') or 'none'}, from character {step.offset:,}"
    return [step.token_id, " · ".join(facts), place, rows]


def _row(token_id: int, text: str, rank: int | None, score: float, logprob: float | None) -> list[Any]:
    probability = None if logprob is None else math.exp(logprob)
    shown_score = "?" if math.isnan(score) else f"{score:.2f}"
    return [token_id, one_line(text), rank, shown_score, percent(probability), round(probability or 0, 2)]
