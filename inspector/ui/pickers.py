"""Inputs that several pages share."""

import re
from collections.abc import Iterable
from typing import Any

import streamlit as st

from inspector.core.settings import MOST_TOKENS
from inspector.core.wording import unescape
from inspector.tokenizing.model_files import models_on_disk

SUGGESTED_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-135M",
    "openai-community/gpt2",
    "google/flan-t5-small",
)
DOWNLOAD: dict[str, Any] = {"icon": ":material/download:", "on_click": "ignore"}
_COMMON_STOPS = (r"\n", r"\n\n", ".")
_SLIDER_SPAN = 256


def kept(key: str) -> dict[str, Any]:
    """Widget arguments that keep its value when the visitor goes to another page."""
    return {"key": key, "persist_state": "session"}


def kept_upload(key: str, label: str, largest: int | None = None) -> tuple[str, bytes] | None:
    """A file's name and content. An uploader by itself forgets its file when the visitor leaves the page."""
    state, widget = st.session_state, f"{key}_upload"

    def remember() -> None:
        state[key] = state[widget] and (state[widget].name, state[widget].getvalue())

    st.file_uploader(label, key=widget, on_change=remember, max_upload_size=largest and largest >> 20)
    if state.get(key) and not state.get(widget):
        st.button("Forget the file uploaded earlier", on_click=lambda: state.pop(key))
    return state.get(key) or None


def set_defaults(defaults: dict[str, Any]) -> None:
    for key, value in defaults.items():
        st.session_state.setdefault(key, value)


def choices(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(choice for group in groups for choice in group))


@st.cache_data(ttl=30, show_spinner=False)
def known_models() -> list[str]:
    return choices(SUGGESTED_MODELS, models_on_disk())


def model_picker(key: str, label: str = "Model") -> None:
    st.selectbox(
        label,
        choices(known_models(), filter(None, [st.session_state.get(key)])),
        accept_new_options=True,
        help="A few small models, those already on disk, or type any Hugging Face name or folder.",
        **kept(key),
    )


def stop_sequences_input(key: str) -> list[str]:
    typed = st.multiselect(
        "◆ Stop sequences",
        choices(_COMMON_STOPS, st.session_state.get(key, ())),
        accept_new_options=True,
        select_all=False,
        format_func=lambda typed: re.sub("^ +| +$", lambda spaces: "␣" * len(spaces[0]), typed),
        on_change=lambda: st.session_state.update({key: st.session_state[key]}),  # so that a new chip is formatted
        filter_mode="prefix",
        placeholder="Type one, then Enter",
        help=r"Text that ends the output and is cut from it. `\n` is a newline and `\t` a tab; spaces count.",
        **kept(key),
    )
    return [unescape(sequence) for sequence in typed]


def max_tokens_input(key: str) -> int:
    """A box for an exact value above a slider for sweeping, moving together."""
    slider = f"{key}_slider"
    limit = int(st.number_input("■ max_tokens", 1, MOST_TOKENS, step=1, **kept(key)))
    span = st.session_state[f"{key}_span"] = max(st.session_state.get(f"{key}_span", _SLIDER_SPAN), limit)
    st.session_state[slider] = limit
    st.slider(
        "Slide max_tokens",
        1,
        span,
        key=slider,
        on_change=lambda: st.session_state.update({key: st.session_state[slider]}),
        label_visibility="collapsed",
    )
    return limit
