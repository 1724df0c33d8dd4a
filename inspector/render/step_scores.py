"""Each step's top-k scores. All steps go to the browser at once, so selecting one needs no round trip."""

import json
import math
from typing import Any

from inspector.common.wording import one_line, percent
from inspector.trace.patterns import named_pushes, stop_pushes
from inspector.trace.steps import StopScore
from inspector.trace.tokens import shown_id
from inspector.trace.trace import Trace


def panel_data(trace: Trace) -> str:
    """Worth keeping between reruns: it changes only with the steps, the stop tokens and their bias."""
    stop_ids = trace.stop_ids
    watched = {n: trace.token(n).spelling for n in (*stop_ids, *trace.model.stop_ids("template", "default"))}
    steps = [_step_data(trace, index, watched) for index in range(len(trace.steps))]
    return json.dumps({"steps": steps, "stopIds": stop_ids}, separators=(",", ":"))


def _step_data(trace: Trace, index: int, watched: dict[int, str]) -> list[Any]:
    """The chosen id, a summary line, a footnote, and rows of id, text, rank, raw score, probability and bar."""
    step, greedy = trace.steps[index], trace.sampling.greedy
    rows = [_row(it.token_id, it.text, StopScore(step.rank_of(it), it.logprob), it.score) for it in step.top]
    listed = {entry.token_id for entry in step.top}
    # A raw score is its log-probability plus a constant, which the best entry gives.
    shift = next((it.score - it.logprob for it in step.top if it.score is not None), None)
    for token_id, spelling in ({step.token_id: step.spelling} | watched).items():
        if token_id not in listed:
            score = step.score_of(token_id)
            if token_id == step.token_id and score.logprob is None:
                score = StopScore(None, step.logprob, below=score.below)
            raw = None if score.logprob is None or shift is None else score.logprob + shift
            rows.append(_row(token_id, spelling, score, raw))
    facts = [f"EOS {step.eos_place}", f"probability {percent(step.eos_probability)}"] if watched else []
    if step.eos_sampled is not None and not greedy:
        facts[-1] += f", {percent(step.eos_sampled)} after sampling"
    if step.entropy is not None:
        facts.append(f"entropy {step.entropy:.2f}")
    flags = {"forced": step.forced, "EOS forbidden": step.eos_banned, "left out by the server": step.inferred}
    facts += [name for name, is_set in flags.items() if is_set]
    if pushes := stop_pushes(trace, index):
        facts.append(f"pushed by {named_pushes(pushes)}")
    place = f"id {shown_id(step.token_id)}, bytes {step.bytes.hex(' ') or 'none'}, from character {step.offset:,}"
    return [step.token_id, " · ".join(facts), place, rows]


def _row(token_id: int, text: str, score: StopScore, raw: float | None) -> list[Any]:
    rank = f"{score.rank:,}" if score.rank else f"> {score.below:,}" if score.below else "?"
    shown_raw, probability = "?" if raw is None or math.isnan(raw) else f"{raw:.2f}", score.probability
    return [token_id, one_line(text), rank, shown_raw, percent(probability), round(probability or 0, 2)]
