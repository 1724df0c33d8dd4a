"""Showing text that we did not write. Streamlit reads most strings as Markdown, so these use escaped HTML."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from inspector.common.errors import InspectorError
from inspector.common.wording import listed
from inspector.render.safe_html import headline_html, note_html, safe, table_html, text_html
from inspector.trace.stop_rule import Reason


def headline(reason: Reason, sentence: str, detail: str = "") -> None:
    st.html(headline_html(reason, sentence, detail))


def alert(message: str) -> None:
    st.html(f'<div class="si-alert" role="alert">{safe(message)}</div>')


@contextmanager
def reporting() -> Iterator[None]:
    """Bad input inside the block becomes a message in its place."""
    try:
        yield
    except InspectorError as error:
        alert(str(error))


def moved_notice(changed: Sequence[str], advice: str = "Press Run to apply them.") -> None:
    """Says that the result in view is not what the controls now describe."""
    if changed:
        sentence = f"The controls have changed since this result was made: {listed(changed)}. {advice}"
        st.html(f'<div class="si-moved" role="note">{safe(sentence)}</div>')


def note(text: str) -> None:
    st.html(note_html(text))


def text_block(text: str) -> None:
    st.html(text_html(text))


def table(columns: list[str], rows: list[list[str]], highlighted: list[bool] | None = None) -> None:
    st.html(table_html(columns, rows, highlighted))
