"""The Tokenizers page's inputs. This module alone is light enough to draw before transformers has loaded."""

import streamlit as st

from inspector.hosting import sharing
from inspector.trace.settings import LARGEST_BPE, SMALLEST_BPE, Brakes
from inspector.tutorial.example_texts import DOCUMENTS, TEXTS
from inspector.tutorial.small_models import BASE, FLAN, GPT2, INSTRUCT
from inspector.ui import links
from inspector.ui.pickers import (
    STOP_SETTING,
    kept,
    limit_setting,
    max_tokens_input,
    models_picker,
    offered,
    stop_sequences_input,
)

WORD_LEVEL = "your word-level"
BUILT = (WORD_LEVEL, "your BPE")
TABS = ("Stop spellings", "Stop sequences", "Special and unknown tokens", "Swap a tokenizer", "Build a tokenizer")
_SUGGESTED = (GPT2, BASE, FLAN, "FacebookAI/xlm-roberta-base")
_CURRENT = "Current trace"
_MOST_TOKENIZERS = 8


def link() -> links.Link:
    settings = {
        "names": links.many(offered(*_SUGGESTED), _MOST_TOKENIZERS, is_model=True),
        "text": links.Setting(TEXTS["Hindi"]),
        "stop": STOP_SETTING,
        "limit": limit_setting(24),
        "tab": links.one_of(TABS),
        "documents": links.Setting(DOCUMENTS),
        "trial": links.Setting("The cat studies quantum flux."),
        "size": links.within(300, SMALLEST_BPE, LARGEST_BPE),
        "after_each": links.Setting(False, bool),
        "weights": links.model(offered(INSTRUCT)[0]),
        "swapped": links.model(offered(BASE)[0]),
        "prompt": links.Setting("Say hello."),
    }
    return links.Link("tok_", settings)


def tokenizers() -> list[str]:
    others = () if sharing.terms() else (*_SUGGESTED, "google-bert/bert-base-uncased")
    return models_picker("tok_names", "Tokenizers", _MOST_TOKENIZERS, [*others, *BUILT])


def brakes() -> Brakes:
    stop, limit = stop_sequences_input("tok_stop"), max_tokens_input("tok_limit")
    return Brakes(stop=tuple(stop), max_tokens=limit)


def text() -> str:
    examples, workspace = dict(TEXTS), st.session_state.get("workspace")
    if workspace and workspace.trace:
        examples[_CURRENT] = workspace.trace.replay(stop=[]).text
    with st.container(horizontal=True, gap="xsmall"):
        for name, example in examples.items():
            st.button(name, on_click=st.session_state.update, args=({"tok_text": example},))
    return str(st.text_area("Text", height=68, label_visibility="collapsed", **kept("tok_text")))
