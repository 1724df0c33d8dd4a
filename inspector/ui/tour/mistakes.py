"""Scenes 8 to 11: the four classic mistakes, each broken until its switch is thrown."""

import streamlit as st

from inspector.common.wording import count, percent, quote, tail
from inspector.trace.patterns import unheeded_end
from inspector.tutorial import tour_runs
from inspector.ui.components import show_figure
from inspector.ui.pickers import kept
from inspector.ui.text_elements import note, text_block
from inspector.ui.tour.basics import TEXT_END, TURN_END
from inspector.ui.tour.shared_runs import made
from inspector.ui.tour.stage import FullPage, Scene, braked, caption, in_inspect, show
from inspector.ui.training.lesson import lesson_chart

FIXES = ("fix_token", "fix_limit", "fix_data", "fix_decoding")
_TOO_FEW = 20


def wrong_stop_token() -> FullPage:
    is_fixed = st.toggle(f"Fix it: also stop on `{TURN_END}`", **kept("tour_fix_token"))
    spellings = [TEXT_END, TURN_END] if is_fixed else [TEXT_END]
    trace = braked(tour_runs.HELLO, stop_tokens=tuple(map(made[tour_runs.HELLO].find_token, spellings)))
    outcome = f"With both in the list, the answer ends where the model meant it to, after {trace.ending.length}."
    if (missed := unheeded_end(trace)) is not None:
        wasted = count(trace.ending.tokens - missed - 1, "token")
        outcome = f"The model ends its turn at step {missed}, nobody listens, and it goes on for {wasted} as the user."
    caption(f"A config that was saved from a base model names only {TEXT_END} as its stop token.", outcome)
    show(trace)
    return in_inspect(trace)


def small_limit() -> FullPage:
    is_fixed = st.toggle(
        f"Fix it: raise max_tokens from {_TOO_FEW} to {tour_runs.FRUITS.tokens}", **kept("tour_fix_limit")
    )
    whole = braked(tour_runs.FRUITS)
    trace = whole if is_fixed else braked(tour_runs.FRUITS, max_tokens=_TOO_FEW)
    caption(
        f"max_tokens does not ask for a shorter answer: it cuts the same one, which needs {whole.ending.length}.",
        f"The caller gets text that ends {quote(tail(trace.ending.text, 24))}, with finish_reason "
        f"“{trace.ending.finish_reason}”.",
    )
    show(trace)
    return in_inspect(trace)


def eos_never_trained() -> FullPage:
    is_fixed = st.toggle("Fix it: let EOS reach the loss", **kept("tour_fix_data"))
    lesson = made[tour_runs.FINE_TUNES]
    curve = lesson.curves[is_fixed]
    caption(
        "A fine-tune learns to stop only if its examples end with EOS, and the trainer does not mask that as padding.",
        f"After {len(curve) - 1} real training steps {'with' if is_fixed else 'without'} it, EOS has "
        f"{percent(curve[-1])} at the end of an answer.",
    )
    show(lesson.traces[is_fixed])
    show_figure(lesson_chart(lesson)._replace(height=220), "tour_lesson")
    masking = {} if is_fixed else {"preset": "collator", "append_eos": False, "mask_prompt": False, "mask_pad_id": True}
    return FullPage("training", "Training data", {"preset": "trl"} | masking)


def stop_token_shown() -> FullPage:
    is_fixed = st.toggle("Fix it: decode with `skip_special_tokens=True`", **kept("tour_fix_decoding"))
    trace = braked(tour_runs.CAPITAL)
    text, eos = trace.ending.text if is_fixed else trace.text_with_special_tokens, trace.steps[trace.ending.tokens - 1]
    caption(
        f"The stop token is generated like any other: the last of these {trace.ending.length}, id {eos.token_id}.",
        "Left out when decoding, it does its job unseen." if is_fixed else "Decode them all, and your users read it.",
    )
    show(trace)
    note("What the user sees")
    text_block(text)
    full_page = in_inspect(trace)
    return full_page._replace(settings=full_page.settings | {"show_special": not is_fixed})


SCENES = (
    Scene("Mistake 1: the wrong stop token", (tour_runs.HELLO,), wrong_stop_token),
    Scene("Mistake 2: a limit that is too small", (tour_runs.FRUITS,), small_limit),
    Scene("Mistake 3: no EOS in the fine-tuning data", (tour_runs.FINE_TUNES,), eos_never_trained),
    Scene("Mistake 4: the stop token is shown to the user", (tour_runs.CAPITAL,), stop_token_shown),
)
