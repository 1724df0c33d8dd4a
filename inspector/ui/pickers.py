"""Inputs that several pages share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import streamlit as st

from inspector.common.wording import unescape
from inspector.hosting import sharing
from inspector.storage.model_files import models_on_disk
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import LARGEST_BIAS, MOST_STOPS, MOST_TOKENS, SAMPLING_RANGES, Sampling
from inspector.tutorial.small_models import SUGGESTED_MODELS
from inspector.ui import links, resources
from inspector.ui.text_elements import note

DOWNLOAD: dict[str, Any] = {"icon": ":material/download:", "on_click": "ignore"}
FORMATS = {"Auto": None, "Chat": True, "Raw": False}
FORMAT_NAMES = {chat: name for name, chat in FORMATS.items()}
STOP_SETTING = links.many([], MOST_STOPS)
BIAS_SETTING = links.within(0.0, -LARGEST_BIAS, LARGEST_BIAS)
PENALTIES = ("frequency_penalty", "presence_penalty", "length_penalty_start", "length_penalty_factor")
SAMPLING_SETTINGS = {
    name: links.within(getattr(Sampling(), name), low, high) for name, (low, high) in SAMPLING_RANGES.items()
}
_SAMPLING_HINTS: dict[str, dict[str, Any]] = {
    "temperature": {"step": 0.1, "help": "0 is greedy."},
    "top_k": {"help": "0 is off."},
    "seed": {"value": None, "placeholder": "random"},
    **{name: {"step": 0.05} for name in ("top_p", "min_p", "repetition_penalty")},
    "frequency_penalty": {"step": 0.1, "help": "Taken off a token's score for each time that it is in the output."},
    "presence_penalty": {"step": 0.1, "help": "Taken off the score of each token that is already in the output."},
    "length_penalty_start": {"help": "The step after which the factor acts."},
    "length_penalty_factor": {
        "step": 0.01,
        "help": "Above 1, raises EOS at each step: transformers' exponential_decay_length_penalty.",
    },
}
_MODEL_HELP = (
    "A Hugging Face name, a folder, a GGUF file (`owner/repo/file.gguf` on Hugging Face), or `NAME@URL` for a model at "
    "an OpenAI-compatible server."
)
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


def prompt_and_run(boxes: Mapping[str, str], *, show_labels: bool = False, **button: Any) -> bool:
    """Text boxes, by label and key, beside Run. A form would hide their edits from the page until Run."""
    with st.container(horizontal=True, vertical_alignment="bottom" if show_labels else "center", key="prompt_and_run"):
        for label, key in boxes.items():
            st.text_area(label, height=68, label_visibility="visible" if show_labels else "collapsed", **kept(key))
        return st.button("Run", type="primary", icon=":material/play_arrow:", shortcut="Mod+Enter", **button)


def sampling_fields(sampling: Sampling) -> dict[str, Any]:
    """A number box refuses a whole number where its range is fractional."""
    values = {name: getattr(sampling, name) for name in SAMPLING_RANGES}
    return {name: it if it is None else type(SAMPLING_RANGES[name][0])(it) for name, it in values.items()}


def choices(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(choice for group in groups for choice in group))


def known_models() -> list[str]:
    terms = sharing.terms()
    return [model.typed for model in terms.models] if terms else choices(SUGGESTED_MODELS, _models_on_disk())


def offered(*defaults: str) -> list[str]:
    """These defaults, or on a shared dashboard those of them that the host listed, or else what the host did."""
    terms = sharing.terms()
    return [name for name in defaults if not terms or terms.allows(ModelChoice(name))] or known_models()[
        : len(defaults)
    ]


def accepts_any_model() -> bool:
    terms = sharing.terms()
    return not terms or any(model.server and not model.name for model in terms.models)


def model_picker(key: str, label: str = "Model") -> None:
    with st.container(gap="xxsmall"):  # so that the notes go below the box, even in a row
        _model_box(key, label)
        _show_notes([st.session_state.get(key) or ""])


def _model_box(key: str, label: str) -> None:
    """A plain text box, because a select box drops or rewrites a name that is typed into it."""
    state = st.session_state
    if not accepts_any_model():
        listed = choices(known_models(), filter(None, [state.get(key)]))
        st.selectbox(label, listed, help="Those that the host has listed.", **kept(key))
        return
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xxsmall"):
        st.text_input(label, help=_MODEL_HELP, autocomplete="off", **kept(key))
        suggestions(key, known_models(), lambda name: state.update({key: name}))


def models_picker(key: str, label: str, most: int, extra: Iterable[str] = ()) -> list[str]:
    known = choices(known_models(), extra)
    if accepts_any_model():
        names = typed_list(key, label, known, most, help=_MODEL_HELP)
    else:
        listed = choices(known, st.session_state[key])
        names = st.multiselect(label, listed, max_selections=most, select_all=False, **kept(key))
    _show_notes(names)
    return names


def _show_notes(names: Iterable[str]) -> None:
    for name in names:
        for text in resources.model_notes(name):
            note(text)


def typed_list(key: str, label: str, suggested: Iterable[str], most: int, **options: Any) -> list[str]:
    """Suggestions stand apart, because Enter in a multiselect takes its first match in place of what was typed."""
    state = st.session_state
    offered = [it for it in suggested if it not in state[key]] if len(state[key]) < most else []
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xxsmall"):
        typed = st.multiselect(
            label,
            state[key],
            accept_new_options=True,
            max_selections=most,
            select_all=False,
            wrap=True,
            **options,
            **kept(key),
        )
        suggestions(key, offered, lambda chosen: state.update({key: [*state[key], chosen]}))
    return list(typed)


def suggestions(key: str, offered: Sequence[str], on_choice: Callable[[str], None]) -> None:
    st.menu_button(
        "",
        offered or ["Nothing to suggest"],
        key=f"{key}_suggested",
        on_click=lambda: on_choice(st.session_state[f"{key}_suggested"]),
        format_func=lambda text: re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text),  # a menu reads Markdown
        help="Suggestions",
        icon=":material/list:",
        type="tertiary",
        disabled=not offered,
    )


def limit_setting(default: int) -> links.Setting:
    terms = sharing.terms()
    return links.within(min(default, terms.caps.tokens) if terms else default, 1, MOST_TOKENS)


def sampling_input(name: str, key: str) -> None:
    low, high = SAMPLING_RANGES[name]
    st.number_input(name, low, high, **_SAMPLING_HINTS.get(name, {}), **kept(key))


def eos_bias_input(key: str) -> None:
    about = "Added to the stop tokens' scores. Above 0 the output ends sooner, and below 0 later."
    st.number_input("eos_bias", -LARGEST_BIAS, LARGEST_BIAS, step=0.5, help=about, **kept(key))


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
    state = st.session_state
    span = state[f"{key}_span"] = max(state.get(f"{key}_span", _SLIDER_SPAN), state[key])
    st.number_input("■ max_tokens", 1, MOST_TOKENS, step=1, **_showing(key, "box"))
    st.slider("Slide max_tokens", 1, span, label_visibility="collapsed", **_showing(key, "slider"))
    return int(state[key])


def _showing(key: str, part: str) -> dict[str, Any]:
    """Arguments for one of several widgets that edit the same value.

    A stale widget gets a new key. If it were only set, a slow browser would send its old value back as an edit.
    """
    state, current = st.session_state, f"{key}_{part}"
    if current not in state or state.get(state[current]) != state[key]:
        state[current] = f"{current}_{uuid4().hex}"
    own = state[current]

    def take_edit() -> None:
        if state[current] == own:
            state[key] = state[own]

    return {"value": state[key], "key": own, "on_change": take_edit}


@st.cache_data(ttl=30, show_spinner=False)
def _models_on_disk() -> list[str]:
    return models_on_disk()
