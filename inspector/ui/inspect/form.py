"""The Inspect page's inputs as plain values: from widget state to a request, and from a trace back."""

import json
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import streamlit as st

from inspector.common.wording import escape, typed_token, unescape
from inspector.storage.files import parse_json
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import DEFAULT_ALTERNATIVES, DEFAULT_MAX_TOKENS, MOST_ALTERNATIVES, Brakes, Sampling
from inspector.trace.tokens import UNNAMED_EOS_ID, Token
from inspector.trace.trace import Trace
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT
from inspector.ui import links
from inspector.ui.pickers import FORMATS, SAMPLING_SETTINGS, STOP_SETTING, limit_setting, offered

OVERRUN = 16
MOST_TURNS = 64
ROLES = ("user", "assistant", "system", "tool")
DTYPES = ("auto", "float32", "bfloat16", "float16")
TABS = ("Findings", "Sweep", "Engines", "Prompt as the model saw it", "Save and export")
SAMPLING = asdict(Sampling())
EXAMPLES: dict[str, dict[str, Any]] = {
    "A chat model ends its turn": {"model": INSTRUCT},
    "A base model answers, then carries on": {"model": BASE, "prompt": "Q: What is 2 + 2?\nA:", "max_tokens": 40},
    "The wrong stop token": {"model": INSTRUCT, "stop_tokens": ["<|endoftext|>"], "max_tokens": 64},
    "gpt2 loops until the limit": {"model": GPT2, "prompt": "The capital of India is"},
}


def link() -> links.Link:
    settings = {
        "model": links.model(offered(INSTRUCT)[0]),
        "revision": links.Setting(""),
        "dtype": links.one_of(DTYPES),
        "tokenizer": links.model(""),
        "format": links.one_of(FORMATS),
        "prompt": links.Setting("Say hello."),
        "system": links.Setting(""),
        "turns": links.within(0, 0, MOST_TURNS),
        "template_args": links.Setting(""),
        "stop_tokens": STOP_SETTING,
        "stop": STOP_SETTING,
        "max_tokens": limit_setting(DEFAULT_MAX_TOKENS),
        "alternatives": links.within(DEFAULT_ALTERNATIVES, 0, MOST_ALTERNATIVES),
        "show_special": links.Setting(False, bool),
        "tab": links.one_of(TABS),
    }
    for n in range(MOST_TURNS):
        settings |= {f"role_{n}": links.Setting(ROLES[n % 2]), f"content_{n}": links.Setting("")}
    return links.Link("", settings | SAMPLING_SETTINGS)


def defaults() -> dict[str, Any]:
    return {name: setting.default for name, setting in link().settings.items() if name not in ("tab", "show_special")}


class Request(NamedTuple):
    choice: ModelChoice
    prompt: Any
    options: dict[str, Any]


def read_choice() -> ModelChoice:
    state = st.session_state
    dtype = None if state.dtype == "auto" else state.dtype
    revision, tokenizer = state.revision.strip() or None, state.tokenizer.strip() or None
    return replace(ModelChoice.parse(state.model), revision=revision, dtype=dtype, tokenizer=tokenizer)


def read_request(previous: Trace | None, asked: ModelChoice | None) -> Request:
    """`asked` is the choice that led to the previous trace."""
    state, choice = st.session_state, read_choice()
    options = {name: state[name] for name in (*SAMPLING, "alternatives")} | read_brakes(previous)
    options |= {"chat": FORMATS[state.format], "overrun": 0 if choice.server else OVERRUN}
    if previous and _vocabulary(choice) not in map(_vocabulary, filter(None, [previous.model.choice, asked])):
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
        defaults() | asdict(trace.sampling),
        model=trace.model.choice.typed,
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
    is_exact = token.spelling.encode() == token.bytes and isinstance(typed_token(typed), str)
    return typed if is_exact or token.token_id == UNNAMED_EOS_ID else str(token.token_id)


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


def _vocabulary(choice: ModelChoice) -> ModelChoice:
    return replace(choice, revision=None, dtype=None, device=None)
