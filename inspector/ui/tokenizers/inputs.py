"""The Tokenizers page's inputs. This module alone is light enough to draw before transformers has loaded."""

import streamlit as st

from inspector.analysis.tokenizers.examples import DOCUMENTS, TEXTS
from inspector.core.settings import Brakes
from inspector.ui.pickers import choices, kept, known_models, max_tokens_input, set_defaults, stop_sequences_input

BUILT = WORD_LEVEL, BYTE_PAIR = ("your word-level", "your BPE")
_SUGGESTED = (
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M",
    "google/flan-t5-small",
    "FacebookAI/xlm-roberta-base",
)
_CURRENT = "Current trace"
_MOST_TOKENIZERS = 8


def prepare() -> None:
    set_defaults({"tok_names": list(_SUGGESTED), "tok_text": TEXTS["Hindi"], "tok_stop": [], "tok_limit": 24})
    set_defaults({"tok_documents": DOCUMENTS, "tok_size": 300})


def tokenizers() -> list[str]:
    options = choices(_SUGGESTED, ["google-bert/bert-base-uncased"], BUILT, known_models(), st.session_state.tok_names)
    return st.multiselect(
        "Tokenizers",
        options,
        accept_new_options=True,
        select_all=False,
        max_selections=_MOST_TOKENIZERS,
        help="Any Hugging Face name or folder. No weights are downloaded.",
        **kept("tok_names"),
    )


def brakes() -> Brakes:
    stop, limit = stop_sequences_input("tok_stop"), max_tokens_input("tok_limit")
    return Brakes(stop=tuple(stop), max_tokens=limit)


def text() -> str:
    examples, bench = dict(TEXTS), st.session_state.get("bench")
    if bench and bench.trace:
        examples[_CURRENT] = bench.trace.replay(stop=[]).text
    with st.container(horizontal=True, gap="xsmall"):
        for name, example in examples.items():
            st.button(name, on_click=st.session_state.update, args=({"tok_text": example},))
    return str(st.text_area("Text", height=68, label_visibility="collapsed", **kept("tok_text")))
