"""Showing text that we did not write. Streamlit reads most strings as Markdown, so these use escaped HTML."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from inspector.common.errors import InspectorError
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


def note(text: str) -> None:
    st.html(note_html(text))


def text_block(text: str) -> None:
    st.html(text_html(text))


def table(columns: list[str], rows: list[list[str]], highlighted: list[bool] | None = None) -> None:
    st.html(table_html(columns, rows, highlighted))
