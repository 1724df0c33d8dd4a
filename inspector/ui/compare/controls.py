"""The Compare page's widgets."""

import streamlit as st

from inspector.api.result_files import expect, parse_result
from inspector.common.wording import listed
from inspector.trace.trace import Trace
from inspector.ui.compare import form
from inspector.ui.compare.answer_set_input import answer_set_input
from inspector.ui.pickers import (
    FORMATS,
    PENALTIES,
    eos_bias_input,
    kept,
    max_tokens_input,
    model_picker,
    prompt_and_run,
    sampling_input,
    stop_sequences_input,
)
from inspector.ui.prompt_set_input import PromptSet, prompt_set_input
from inspector.ui.text_elements import note, reporting

PROMPT_SET_KEY, ANSWER_SET_KEY = "cmp_set", "cmp_answers"


def mode() -> str:
    chosen = st.segmented_control(
        "Compare on", form.MODES, required=True, label_visibility="collapsed", **kept("cmp_mode")
    )
    return str(chosen)


def models() -> None:
    state = st.session_state
    with st.container(gap="xsmall", key="cmp_models"):
        for slot in range(state.cmp_count):
            with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xxsmall"):
                model_picker(f"cmp_model_{slot}", f"Model {slot + 1}")
                with st.popover("", icon=":material/tune:", help=f"Settings of model {slot + 1}", type="tertiary"):
                    _model_settings(slot)
        with st.container(horizontal=True):
            more, fewer = {"cmp_count": state.cmp_count + 1}, {"cmp_count": state.cmp_count - 1}
            st.button("Add a model", on_click=state.update, args=(more,), disabled=state.cmp_count >= form.MOST_MODELS)
            st.button("Remove", on_click=state.update, args=(fewer,), disabled=state.cmp_count <= form.FEWEST_MODELS)


def _model_settings(slot: int) -> None:
    st.segmented_control("Prompt format", list(FORMATS), required=True, **kept(f"cmp_format_{slot}"))
    sampling, pushes = st.columns(2)
    with sampling:
        for name in form.SAMPLING:
            sampling_input(name, f"cmp_{name}_{slot}")
    with pushes:
        eos_bias_input(f"cmp_eos_bias_{slot}")
        for name in PENALTIES:
            sampling_input(name, f"cmp_{name}_{slot}")


def baseline() -> None:
    state = st.session_state
    if state.cmp_baseline > state.cmp_count:  # that model has been removed
        state.cmp_baseline = form.NO_BASELINE
    st.selectbox(
        "Baseline",
        range(state.cmp_count + 1),
        format_func=lambda number: f"Model {number}" if number else "None",
        help="Says whether each other model stops worse than this one. Every model then uses its seed.",
        **kept("cmp_baseline"),
    )


def brakes(mode: str) -> None:
    if mode == form.ANSWER:
        st.caption("A finished answer is scored as it is, so no brake applies.")
        return
    stop_sequences_input("cmp_stop")
    max_tokens_input("cmp_limit")
    st.caption("Each model keeps its own template and stop tokens. Set its sampling and bias beside its name.")


def prompts_and_run(mode: str) -> tuple[form.Rows, bool]:
    """The chosen set, and whether Run was pressed."""
    if mode == form.PROMPT_SET:
        chosen = prompt_set_input(PROMPT_SET_KEY)
        return chosen, _run_button(chosen)
    if mode == form.ONE_PROMPT:
        return PromptSet(), prompt_and_run({"Prompt": "cmp_prompt"}, show_labels=True)
    typed = st.container()
    if answers := answer_set_input(ANSWER_SET_KEY):
        return answers, _run_button(answers)
    with typed:
        return PromptSet(), prompt_and_run({"Prompt": "cmp_prompt", "Finished answer": "cmp_answer"}, show_labels=True)


def _run_button(rows: form.Rows) -> bool:
    return st.button("Run", type="primary", icon=":material/play_arrow:", disabled=not rows.prompts)


def added_traces() -> dict[str, Trace]:
    """Traces that join a comparison on one prompt without being run."""
    state = st.session_state
    added: dict[str, Trace] = state.setdefault("cmp_saved", {})

    def take_upload() -> None:
        for file in state.cmp_upload:
            with reporting():
                added[file.name] = expect(Trace, parse_result(file.getvalue(), file.name), file.name)

    with st.expander("Add saved traces"):
        st.file_uploader("Trace files", accept_multiple_files=True, key="cmp_upload", on_change=take_upload)
        if (workspace := state.get("workspace")) and workspace.trace:
            st.button("Add the trace from Inspect", on_click=added.update, args=({"From Inspect": workspace.trace},))
        if added:
            note(f"Added: {listed(added)}.")
            st.button("Remove them", on_click=added.clear)
    return added
