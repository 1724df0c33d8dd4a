"""The Inspect page's widgets."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from inspector.common.errors import InspectorError
from inspector.common.wording import listed
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo
from inspector.trace.settings import MOST_ALTERNATIVES, MOST_STOPS, Sampling
from inspector.ui.inspect import actions, form
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.pickers import (
    FORMATS,
    choices,
    eos_bias_input,
    kept,
    max_tokens_input,
    model_picker,
    prompt_and_run,
    sampling_fields,
    sampling_input,
    stop_sequences_input,
    typed_list,
)
from inspector.ui.text_elements import note

_SAMPLING_ROWS = (
    ("temperature", "top_k"),
    ("top_p", "min_p"),
    ("min_tokens", "seed"),
    ("repetition_penalty",),
    ("frequency_penalty",),
    ("presence_penalty",),
    ("length_penalty_start",),
    ("length_penalty_factor",),
)


def model_and_format() -> None:
    model_picker("model")
    with st.container(horizontal=True, horizontal_alignment="distribute", wrap=False):
        st.segmented_control(
            "Prompt format", list(FORMATS), required=True, label_visibility="collapsed", **kept("format")
        )
        with st.popover("More", type="tertiary", key="more_open", on_change="rerun") as more:
            if not more.open:  # closed widgets would still be sent and drawn whenever a brake moves
                return
            st.caption("Auto uses the model's chat template if it has one.")
            st.text_input("Revision", placeholder="main", **kept("revision"))
            st.selectbox("Number type", form.DTYPES, **kept("dtype"))
            st.text_input("Another tokenizer", placeholder="A name or folder", **kept("tokenizer"))
            st.toggle("Speedups", help="Off, the model runs exactly as transformers loads it.", **kept("speedups"))


def brakes(workspace: Workspace) -> None:
    trace = workspace.trace
    known = [form.as_typed(trace.token_name(token.token_id)) for token in trace.candidates] if trace else []
    typed_list(
        "stop_tokens",
        "● Stop tokens",
        [form.OWN_STOP_TOKENS, *known],
        MOST_STOPS + 1,
        placeholder="None",
        help="Tokens that end the output when the model produces one. Type any token's text or id to add it.",
    )
    with st.container():  # always present, so that the inputs below are not redrawn
        if trace:
            own = listed(trace.token(token_id).label for token_id in trace.model.stop_ids("default"))
            note(f"{trace.model.choice.label} has {own}.")
    stop_sequences_input("stop")
    max_tokens_input("max_tokens")
    eos_bias_input("eos_bias")


def conversation() -> None:
    state = st.session_state
    with st.expander("Conversation", key="conversation_open", on_change="rerun") as section:
        if not section.open:
            return
        if state.format == "Raw":
            st.caption("A raw prompt has no messages or template.")
            return
        st.text_area("System message", placeholder="The template's own", height=68, **kept("system"))
        for n in range(state.turns):
            st.selectbox(f"Turn {n + 1}", choices(form.ROLES, [state[f"role_{n}"]]), **kept(f"role_{n}"))
            st.text_area(f"Text of turn {n + 1}", height=68, label_visibility="collapsed", **kept(f"content_{n}"))
        with st.container(horizontal=True):
            st.button(
                "Add a turn",
                on_click=_add_turn,
                disabled=state.turns >= form.MOST_TURNS,
                help="Earlier turns come before the prompt. Choose JSON for tool calls or content parts.",
            )
            st.button("Remove", on_click=lambda: state.update(turns=state.turns - 1), disabled=not state.turns)
        st.text_area(
            "Tools (JSON)",
            placeholder='[{"type": "function", "function": {"name": …}}]',
            help="The tools that the model may call, as in OpenAI's API.",
            height=68,
            **kept("tools"),
        )
        st.text_area(
            "Template options (JSON)", placeholder='{"enable_thinking": false}', height=68, **kept("template_args")
        )


def sampling(workspace: Workspace) -> None:
    with st.expander("Sampling", key="sampling_open", on_change="rerun") as section:
        if not section.open:
            return
        st.caption("These change which tokens come, so they apply from the next Run.")
        for row in _SAMPLING_ROWS:
            for column, name in zip(st.columns(len(row)), row, strict=True):
                with column:
                    sampling_input(name, name)
        st.number_input("Scores kept per step", 0, MOST_ALTERNATIVES, **kept("alternatives"))
        if _is_at_a_server(st.session_state.model):
            st.text_area(
                "Extra body (JSON)",
                placeholder='{"reasoning_effort": "low"}',
                help="Added to the request as given, and saved with the trace. "
                "A link carries only response_format and reasoning_effort.",
                height=68,
                **kept("extra_body"),
            )
        if workspace.trace and workspace.trace.request.model.typed == st.session_state.model:
            _recommended(workspace.trace.model, lambda: actions.run(workspace))


def open_saved(workspace: Workspace) -> None:
    def opened() -> None:
        if file := st.session_state.trace_upload:
            actions.open_file(workspace, file.name, file.getvalue())

    with st.expander("Open a saved trace", key="upload_open", on_change="rerun") as section:
        if section.open:
            st.file_uploader("Trace file", key="trace_upload", on_change=opened, label_visibility="collapsed")


def prompt(workspace: Workspace) -> None:
    prompt_and_run({"Prompt": "prompt"}, on_click=actions.run, args=(workspace,))


def _is_at_a_server(model: str) -> bool:
    with suppress(InspectorError):
        return ModelChoice.parse(model).server is not None
    return False


def _add_turn() -> None:
    n = st.session_state.turns
    st.session_state.update({f"role_{n}": form.ROLES[n % 2], f"content_{n}": "", "turns": n + 1})


def _recommended(model: ModelInfo, run: Callable[[], None]) -> None:
    def use(settings: dict[str, Any]) -> None:
        st.session_state.update(sampling_fields(Sampling(**settings)))
        run()

    own = ", ".join(f"{name} {value}" for name, value in model.generation_settings.items())
    note(f"The model's own settings, not applied unless set above: {own}." if own else "The model recommends greedy.")
    st.button("Run with recommended sampling", on_click=use, args=(model.recommended,))
