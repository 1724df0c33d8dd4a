"""One model run twice: with its own tokenizer, and with another."""

from dataclasses import dataclass, field

import streamlit as st

from inspector.analysis.diagnosis import diagnose
from inspector.core.model_info import ModelChoice
from inspector.core.trace import Trace
from inspector.core.wording import count, listed
from inspector.ui.jobs import Job, follow
from inspector.ui.markup import alert, note
from inspector.ui.pickers import SUGGESTED_MODELS, kept, model_picker, set_defaults
from inspector.ui.trace_card import trace_card

_MAX_TOKENS = 48


@dataclass
class _Swap:
    job: Job = field(init=False)
    traces: list[Trace] = field(default_factory=list)


def swap() -> None:
    set_defaults(
        {"swap_model": SUGGESTED_MODELS[0], "swap_tokenizer": SUGGESTED_MODELS[2], "swap_prompt": "Say hello."}
    )
    note("Weights served with another tokenizer take its chat template and its EOS.")
    weights, tokenizer, prompt, run = st.columns([3, 3, 3, 1], vertical_alignment="bottom")
    with weights:
        model_picker("swap_model", "Weights")
    with tokenizer:
        model_picker("swap_tokenizer", "Served with the tokenizer of")
    prompt.text_input("Prompt", **kept("swap_prompt"))
    run.button("Run", type="primary", on_click=_start)
    current: _Swap | None = st.session_state.get("swap")
    if current is None or follow(current.job):
        return
    if current.job.problem:
        alert(current.job.problem)
    for number, trace in enumerate(reversed(current.traces)):
        title = f"With the tokenizer of {trace.model.tokenizer}" if trace.model.tokenizer else "With its own tokenizer"
        template = "through its chat template" if trace.prompt.messages else "with no chat template"
        stops = listed(trace.token(token_id).label for token_id in trace.stop_ids)
        facts = f"A prompt of {count(len(trace.prompt.tokens), 'token')} {template}; stops on {stops}."
        trace_card(title, trace, f"swap_{number}", facts, diagnose(trace))


def _start() -> None:
    state, current = st.session_state, _Swap()
    own, prompt = ModelChoice(state.swap_model or ""), state.swap_prompt
    swapped = own._replace(tokenizer=state.swap_tokenizer or "")

    def work(job: Job) -> None:
        for choice in (swapped, own):  # the swap first, since it is the one that may be refused
            with job.model(choice) as model:
                recording = model.start(prompt, max_tokens=_MAX_TOKENS)
                job.generate(model, recording)
                current.traces.append(recording.trace())

    if "swap" in state:
        state.swap.job.cancel()
    current.job, state.swap = Job(work), current
