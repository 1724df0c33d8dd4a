"""One model run twice: with its own tokenizer, and with another."""

from dataclasses import replace

import streamlit as st

from inspector.common.wording import count, listed, quote
from inspector.findings.trace import diagnose
from inspector.storage.prompt_files import prompt_text
from inspector.trace.model_choice import ModelChoice
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.pickers import kept, model_picker
from inspector.ui.resources import local_name
from inspector.ui.text_elements import moved_notice, note
from inspector.ui.trace_card import trace_card

_MAX_TOKENS = 48


def swap() -> None:
    note(
        "Weights served with another tokenizer take its chat template and its EOS. "
        f"Each run is limited to {_MAX_TOKENS} tokens: the brakes in the sidebar do not apply here."
    )
    weights, tokenizer, prompt, run = st.columns([3, 3, 3, 1], vertical_alignment="bottom")
    with weights:
        model_picker("tok_weights", "Weights")
    with tokenizer:
        model_picker("tok_swapped", "Served with the tokenizer of")
    prompt.text_input("Prompt", **kept("tok_prompt"))
    run.button("Run", type="primary", on_click=_start)
    traces = outcome(st.session_state.swap_job) if "swap_job" in st.session_state else None
    if traces:
        made = traces[-1].request
        was = {"weights": made.model.typed, "swapped": made.model.tokenizer, "prompt": made.prompt}
        changed = [name for name, value in was.items() if st.session_state[f"tok_{name}"] != value]
        given = f"Below is {made.model.label}, given {quote(prompt_text(made.prompt))}."
        moved_notice(
            ["tokenizer" if name == "swapped" else name for name in changed], f"Press Run to apply them. {given}"
        )
    for number, trace in enumerate(traces or ()):
        title = f"With the tokenizer of {trace.model.tokenizer}" if trace.model.tokenizer else "With its own tokenizer"
        template = "through its chat template" if trace.prompt.messages else "with no chat template"
        stops = listed(trace.token(token_id).label for token_id in trace.stop_ids)
        facts = f"A prompt of {count(len(trace.prompt.tokens), 'token')} {template}; stops on {stops}."
        trace_card(title, trace, f"swap_{number}", facts, diagnose(trace))


def _start() -> None:
    state = st.session_state
    weights, tokenizer, prompt = state.tok_weights, state.tok_swapped, state.tok_prompt

    def work(job: Job) -> None:
        own, job.result = ModelChoice(local_name(weights)), []
        swapped = replace(own, tokenizer=local_name(tokenizer))
        for choice in (swapped, own):  # the swap first, since it is the one that may be refused
            with job.model(choice) as model:
                job.result.insert(0, model.finish(model.start(prompt, max_tokens=_MAX_TOKENS), job.report))

    start_job("swap_job", work)
