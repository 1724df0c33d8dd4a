"""Building a word-level and a byte pair tokenizer from the visitor's own documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from inspector.common.wording import count, quote
from inspector.render.safe_html import chips_html, token_chip
from inspector.storage.files import choose_encoding, decode_text, encoding_note
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.settings import LARGEST_BPE, SMALLEST_BPE
from inspector.trace.tokens import Token
from inspector.tutorial import teaching_tokenizers
from inspector.tutorial.teaching_tokenizers import END_OF_TEXT, UNKNOWN
from inspector.ui.pickers import choices, kept
from inspector.ui.text_elements import note, reporting
from inspector.ui.tokenizers.inputs import BUILT, WORD_LEVEL

_MOST_SHOWN = 600
_PARTS_SHOWN, _TOKENS_AT_EACH_END = 10, 30


@dataclass
class _Built:
    source: tuple[object, ...]
    encoding_notes: list[str]
    documents: list[str]
    words: Vocabulary
    merges: list[teaching_tokenizers.Merge]
    pairs: Vocabulary


def built(name: str) -> Vocabulary:
    return _build().words if name == WORD_LEVEL else _build().pairs


def builder() -> None:
    state = st.session_state
    typed, options = st.columns([3, 2])
    files = state.get("tok_files")
    typed.text_area(
        "Documents, with a blank line between them", height=250, disabled=bool(files), **kept("tok_documents")
    )
    options.file_uploader(
        "Or text files, each one document",
        accept_multiple_files=True,
        key="tok_upload",
        on_change=_take_upload,
        max_upload_size=8,
    )
    if files:
        options.text_input("Encoding", placeholder="Detected", **kept("tok_encoding"))
        if not state.tok_upload:  # an uploader forgets its files when the visitor leaves the page
            options.button("Forget the files uploaded earlier", on_click=lambda: state.pop("tok_files"))
    trial = options.text_input("Text to try them on", **kept("tok_trial"))
    options.button(
        "Add both to the comparison", on_click=lambda: state.update(tok_names=choices(state.tok_names[:6], BUILT))
    )
    with reporting():
        current = _build()
        if files:
            note(" ".join([f"Using {count(len(files), 'file')} in place of the typed text.", *current.encoding_notes]))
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
    separator = current.words.tokenizer.eos_token_id
    separators = sum(token.token_id == separator for token in stream)
    note(f"{count(len(current.documents), 'document')}, {count(separators, 'separator')}. They teach a model EOS.")
    parts, first = teaching_tokenizers.split_after_separators(stream, separator), 0
    if len(parts) > _PARTS_SHOWN:
        first = st.number_input("Start after separator", 0, len(parts) - 1, step=_PARTS_SHOWN, width=200)
    later = f" and {sum(map(len, parts[first + _PARTS_SHOWN :])):,} more" if first + _PARTS_SHOWN < len(parts) else ""
    st.html(chips_html("".join(map(_both_ends, parts[first : first + _PARTS_SHOWN])) + later))


def _both_ends(tokens: Sequence[Token]) -> str:
    """A long document loses its middle, so that the separator after it stays in view."""
    if (left_out := len(tokens) - 2 * _TOKENS_AT_EACH_END) <= 0:
        return _chips(tokens)
    return f"{_chips(tokens[:_TOKENS_AT_EACH_END])} … {left_out:,} more … {_chips(tokens[-_TOKENS_AT_EACH_END:])}"


def _tokens(tokens: Sequence[Token], unknown: int | None = None) -> None:
    more = f" and {len(tokens) - _MOST_SHOWN:,} more" if len(tokens) > _MOST_SHOWN else ""
    st.html(chips_html(_chips(tokens[:_MOST_SHOWN], unknown) + more))


def _chips(tokens: Sequence[Token], unknown: int | None = None) -> str:
    return "".join(token_chip(it, "si-unknown" if it.token_id == unknown else "", with_id=True) for it in tokens)


def _build() -> _Built:
    state = st.session_state
    files, encoding = state.get("tok_files"), state.get("tok_encoding")
    source = (state.tok_documents, files, encoding, state.tok_size)
    current: _Built | None = state.get("tok_built")
    if current is None or current.source != source:
        documents, notes = (
            _read(files, encoding) if files else (teaching_tokenizers.split_documents(state.tok_documents), [])
        )
        merges = teaching_tokenizers.learn_merges(documents, state.tok_size)
        words, pairs = teaching_tokenizers.word_level(documents), teaching_tokenizers.byte_pair(merges)
        current = state.tok_built = _Built(source, notes, documents, words, merges, pairs)
    return current


def _read(files: Sequence[tuple[str, bytes]], given_encoding: str | None) -> tuple[list[str], list[str]]:
    """The documents, and a sentence for each file that is not Unicode."""
    texts, notes = [], []
    for name, content in files:
        encoding = choose_encoding(content, given_encoding)
        texts.append((name, decode_text(content, name, encoding)))
        if sentence := encoding_note(encoding):
            notes.append(f"{name}: {sentence}")
    return teaching_tokenizers.file_documents(texts), notes


def _take_upload() -> None:
    st.session_state.tok_files = [(file.name, file.getvalue()) for file in st.session_state.tok_upload]
