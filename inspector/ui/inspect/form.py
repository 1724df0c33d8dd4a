"""The Inspect page's inputs as plain values: from widget state to a request, and from a trace back."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

import streamlit as st

from inspector.core.files import parse_json
from inspector.core.model_info import ModelChoice
from inspector.core.settings import DEFAULT_ALTERNATIVES, DEFAULT_MAX_TOKENS, Brakes, Sampling
from inspector.core.tokens import Token
from inspector.core.trace import Trace
from inspector.core.wording import escape, typed_token, unescape
from inspector.ui.pickers import SUGGESTED_MODELS

OVERRUN = 16
FORMATS = {"Auto": None, "Chat": True, "Raw": False}
SAMPLING = asdict(Sampling())
DEFAULTS: dict[str, Any] = SAMPLING | {
    "model": SUGGESTED_MODELS[0],
    "revision": "",
    "dtype": "auto",
    "tokenizer": "",
    "format": "Auto",
    "prompt": "Say hello.",
    "system": "",
    "turns": 0,
    "template_args": "",
    "stop_tokens": [],
    "stop": [],
    "max_tokens": DEFAULT_MAX_TOKENS,
    "alternatives": DEFAULT_ALTERNATIVES,
}
EXAMPLES: dict[str, dict[str, Any]] = {
    "A chat model ends its turn": {},
    "A base model answers, then carries on": {
        "model": "HuggingFaceTB/SmolLM2-135M",
        "prompt": "Q: What is 2 + 2?\nA:",
        "max_tokens": 40,
    },
    "The wrong stop token": {"stop_tokens": ["<|endoftext|>"], "max_tokens": 64},
    "gpt2 loops until the limit": {"model": "openai-community/gpt2", "prompt": "The capital of India is"},
}


class Request(NamedTuple):
    choice: ModelChoice
    prompt: Any
    options: dict[str, Any]


def read_choice() -> ModelChoice:
    state = st.session_state
    dtype = None if state.dtype == "auto" else state.dtype
    return ModelChoice(state.model or "", state.revision.strip() or None, dtype, None, state.tokenizer.strip() or None)


def read_request(previous: Trace | None) -> Request:
    state, choice = st.session_state, read_choice()
    options = {name: state[name] for name in (*SAMPLING, "alternatives")} | read_brakes(previous)
    options |= {"chat": FORMATS[state.format], "overrun": OVERRUN}
    if previous and (previous.model.name, previous.model.tokenizer) != (choice.name.strip(), choice.tokenizer):
        options["stop_tokens"] = None  # those shown belong to the previous model
    if state.format == "Raw":
        return Request(choice, state.prompt, options)
    if state.template_args.strip():
        options["template_args"] = parse_json(state.template_args, "The box of template options")
    turns = [(state[f"role_{n}"], state[f"content_{n}"]) for n in range(state.turns)]
    chat = [("system", state.system), *turns, ("user", state.prompt)]
    messages = [{"role": role, "content": content} for role, content in chat if content]
    has_history = any(content for _, content in turns) or (state.system and state.prompt)
    return Request(choice, messages if has_history else state.prompt, options)


def read_brakes(trace: Trace | None) -> dict[str, Any]:
    """The brakes as the Python API takes them. Stop tokens are None while they are the model's own."""
    state = st.session_state
    own = [token_as_typed(trace.token(n)) for n in trace.model.stop_ids("default")] if trace else []
    return {
        "stop": [unescape(sequence) for sequence in state.stop],
        "stop_tokens": None if set(state.stop_tokens) == set(own) else [typed_token(it) for it in state.stop_tokens],
        "max_tokens": state.max_tokens,
    }


def show_stop_tokens(trace: Trace) -> None:
    st.session_state.stop_tokens = [token_as_typed(trace.token(token_id)) for token_id in trace.stop_ids]


def show_brakes(trace: Trace) -> None:
    show_stop_tokens(trace)
    st.session_state.update(
        stop=list(dict.fromkeys(map(escape, trace.brakes.stop))), max_tokens=trace.brakes.max_tokens
    )


def show_settings(trace: Trace) -> None:
    """Fill in every input so that Run would make this trace again."""
    prompt, messages = trace.prompt, list(trace.prompt.messages or ())
    chat = [(it["role"], it["content"]) for it in messages if isinstance(it.get("content"), str) and "role" in it]
    st.session_state.update(
        DEFAULTS | asdict(trace.sampling),
        model=trace.model.name,
        tokenizer=trace.model.tokenizer or "",
        format="Raw" if trace.model.has_template and not messages else "Auto",
        alternatives=trace.alternatives,
        template_args=json.dumps(prompt.template_args, ensure_ascii=False) if prompt.template_args else "",
        system=chat.pop(0)[1] if chat and chat[0][0] == "system" else "",
        prompt=chat.pop()[1] if chat and chat[-1][0] == "user" else prompt.raw or "",
        turns=len(chat),
    )
    for n, (role, content) in enumerate(chat):
        st.session_state.update({f"role_{n}": role, f"content_{n}": content})
    show_brakes(trace)


def token_as_typed(token: Token) -> str:
    """Its text where typing that would find it again, otherwise its id."""
    typed = escape(token.spelling)
    return (
        typed if token.spelling.encode() == token.bytes and isinstance(typed_token(typed), str) else str(token.token_id)
    )


def add_stop_sequence(text: str) -> None:
    st.session_state.stop = list(dict.fromkeys([*st.session_state.stop, escape(text)]))


def show_fix(trace: Trace, settings: dict[str, Any]) -> bool:
    """Put a finding's cure into the inputs, and say whether it needs a new run or only a replay."""
    state, needs_run = st.session_state, bool(settings.keys() - Brakes.__dataclass_fields__.keys())
    if needs_run:
        show_settings(trace)  # the cure is for this run, whatever has been typed since
    for name, value in settings.items():
        match name:
            case "stop":
                state.stop = list(dict.fromkeys(map(escape, value)))
            case "stop_tokens":
                state.stop_tokens = [token_as_typed(trace.token(token_id)) for token_id in value]
            case "chat":
                state.format = "Chat"
            case _:
                state[name] = value
    return needs_run
