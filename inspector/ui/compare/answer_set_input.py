"""Choosing a file of prompts and their finished answers."""

import streamlit as st

from inspector.storage.answer_files import AnswerFile, read_answer_file
from inspector.storage.prompt_files import LARGEST_FILE
from inspector.ui.pickers import kept, kept_upload
from inspector.ui.text_elements import note, reporting


def answer_set_input(key: str) -> AnswerFile | None:
    """None without an upload. A file that cannot be read holds no answers."""
    file_box, options = st.columns([3, 1])
    with file_box:
        upload = kept_upload(f"{key}_file", "Or a set of prompts and answers: CSV, JSON or JSONL", LARGEST_FILE)
    if not upload:
        return None
    name, content = upload
    encoding = options.text_input("Encoding", placeholder="Detected", **kept(f"{key}_encoding"))
    with reporting():
        file = read_answer_file(name, content, encoding or None)
        with st.container(gap=None):
            for line in file.description:
                note(line)
        return file
    return AnswerFile(name, (), ())
