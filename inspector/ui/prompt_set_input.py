"""Choosing the prompts for a comparison or a forecast."""

from typing import NamedTuple

import streamlit as st

from inspector.storage.prompt_files import BUILT_IN, LARGEST_FILE, parse_prompts
from inspector.trace.request import TextOrMessages, frozen_prompt
from inspector.ui.pickers import kept, kept_upload
from inspector.ui.text_elements import note, reporting


class PromptSet(NamedTuple):
    prompts: tuple[TextOrMessages, ...] = BUILT_IN
    source: str | None = None
    """The name of the uploaded file."""


def prompt_set_input(key: str) -> PromptSet:
    """The built-in set, or the visitor's file. It is empty if that cannot be read."""
    file_box, options = st.columns([3, 1])
    with file_box:
        upload = kept_upload(f"{key}_file", "Your own prompts: TXT with one a line, CSV, JSON or JSONL", LARGEST_FILE)
    if not upload:
        note(f"Using the built-in set of {len(BUILT_IN)}: facts, lists, code, stories, few-shot and other languages.")
        return PromptSet()
    name, content = upload
    column = options.text_input("Column", placeholder="Found by name", **kept(f"{key}_column"))
    encoding = options.text_input("Encoding", placeholder="Detected", **kept(f"{key}_encoding"))
    with reporting():
        file = parse_prompts(content, name, column, encoding)
        with st.container(gap=None):
            for line in file.description:
                note(line)
        return PromptSet(tuple(map(frozen_prompt, file.prompts)), name)
    return PromptSet((), name)


def forget_prompt_set(key: str) -> None:
    """A link means the built-in set, whatever this visitor uploaded before."""
    st.session_state.pop(f"{key}_file", None)
