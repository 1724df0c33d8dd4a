"""Building a word-level and a byte pair tokenizer from the visitor's own documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from inspector.common.wording import count, quote
from inspector.render.safe_html import chips_html, token_chip
from inspector.storage.files import decode_text
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.settings import LARGEST_BPE, SMALLEST_BPE
from inspector.trace.tokens import Token
from inspector.tutorial import teaching_tokenizers
from inspector.tutorial.teaching_tokenizers import END_OF_TEXT, UNKNOWN
from inspector.ui.pickers import choices, kept
from inspector.ui.text_elements import note, reporting
from inspector.ui.tokenizers.inputs import BUILT, WORD_LEVEL

_MOST_SHOWN = 600


@dataclass
class _Built:
    source: tuple[str, int]
    documents: list[str]
    words: Vocabulary
    merges: list[teaching_tokenizers.Merge]
    pairs: Vocabulary


def built(name: str) -> Vocabulary:
    return _build().words if name == WORD_LEVEL else _build().pairs


def builder() -> None:
    state = st.session_state
    typed, options = st.columns([3, 2])
    typed.text_area("Documents, with a blank line between them", height=250, **kept("tok_documents"))
    options.file_uploader(
        "Or text files", accept_multiple_files=True, key="tok_upload", on_change=_take_upload, max_upload_size=8
    )
    trial = options.text_input("Text to try them on", **kept("tok_trial"))
    options.button(
        "Add both to the comparison", on_click=lambda: state.update(tok_names=choices(state.tok_names[:6], BUILT))
    )
    with reporting():
        current = _build()
        _word_level(current.words, trial)
        _byte_pair(current, trial)
        _stream(current)


def _word_level(words: Vocabulary, trial: str) -> None:
    st.subheader("Word-level", anchor=False)
    unknown, end = words.id_of(UNKNOWN), words.id_of(END_OF_TEXT)
    note(
        f"{count(words.size - 2, 'word')} in alphabetical order, then {UNKNOWN} as id {unknown} and "
        f"{END_OF_TEXT} as id {end}. Another corpus gives them other ids."
    )
    _tokens(
        [words.opening_token(token_id) for token_id in range(max(0, words.size - _MOST_SHOWN), words.size)], unknown
    )
    ids = words.encode(trial)
    note(f"Your text has {count(ids.count(unknown or 0), 'unknown word')}. Each keeps its place but is lost.")
    _tokens(words.tokens(ids), unknown)


def _byte_pair(current: _Built, trial: str) -> None:
    st.subheader("Byte pair encoding", anchor=False)
    size, slider = st.columns([1, 3])
    size.number_input("Vocabulary size", SMALLEST_BPE, LARGEST_BPE, step=10, **kept("tok_size"))
    total = len(current.merges)
    done = slider.slider("Merges applied", 0, total, total) if total else 0
    pairs = current.pairs if done == total else teaching_tokenizers.byte_pair(current.merges[:done])
    ids, last = pairs.encode(trial), "No merges yet: every byte is a token."
    if done:
        left, right = (quote(pairs.token(pairs.id_of(part) or 0).spelling) for part in current.merges[done - 1])
        last = f"Merge {done:,} joins {left} and {right}."
    note(f"{last} Your text takes {count(len(ids), 'token')}. It needs no unknown token, because every byte has an id.")
    _tokens(pairs.tokens(ids))


def _stream(current: _Built) -> None:
    st.subheader("The training stream", anchor=False)
    after_each = st.toggle("A separator after every document, the last included", **kept("tok_after_each"))
    stream = teaching_tokenizers.training_stream(current.words, current.documents, after_each)
    separators = sum(token.token_id == current.words.tokenizer.eos_token_id for token in stream)
    note(f"{count(len(current.documents), 'document')}, {count(separators, 'separator')}. They teach a model EOS.")
    _tokens(stream)


def _tokens(tokens: Sequence[Token], unknown: int | None = None) -> None:
    chips = (
        token_chip(token, "si-unknown" if token.token_id == unknown else "", with_id=True)
        for token in tokens[:_MOST_SHOWN]
    )
    more = f" and {len(tokens) - _MOST_SHOWN:,} more" if len(tokens) > _MOST_SHOWN else ""
    st.html(chips_html("".join(chips) + more))


def _build() -> _Built:
    state = st.session_state
    source = (state.tok_documents, state.tok_size)
    current: _Built | None = state.get("tok_built")
    if current is None or current.source != source:
        documents = teaching_tokenizers.split_documents(state.tok_documents)
        merges = teaching_tokenizers.learn_merges(documents, state.tok_size)
        current = state.tok_built = _Built(
            source, documents, teaching_tokenizers.word_level(documents), merges, teaching_tokenizers.byte_pair(merges)
        )
    return current


def _take_upload() -> None:
    with reporting():
        if texts := [decode_text(file.getvalue(), file.name) for file in st.session_state.tok_upload]:
            st.session_state.tok_documents = "\n\n".join(teaching_tokenizers.split_documents("\n\n".join(texts)))
