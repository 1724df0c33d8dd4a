"""The plain facts of a trace: what went in, what came back, and the files to take away."""

import streamlit as st

from inspector.core.trace import Trace
from inspector.core.trace_file import trace_csv, trace_json
from inspector.core.wording import count
from inspector.ui.markup import note, text_block
from inspector.ui.pickers import DOWNLOAD, kept
from inspector.ui.ribbon import plain_cells, ribbon


def returned_text(trace: Trace) -> None:
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            st.markdown("**Returned text**", width="content")
            special = st.toggle("Show special tokens", **kept("show_special"))
        text_block(trace.text_with_special_tokens if special else trace.ending.text)


def prompt_as_seen(trace: Trace) -> None:
    model, prompt = trace.model, trace.prompt
    how = "rendered by the chat template" if prompt.messages else "with no template"
    context = f" The context holds {model.context_size:,}." if model.context_size else ""
    note(f"{count(len(prompt.tokens), 'token')}, {how}.{context}")
    ribbon(plain_cells(prompt.tokens), "prompt_ribbon", label="Prompt tokens")


def export(trace: Trace) -> None:
    with st.container(horizontal=True):
        st.download_button("Trace as JSON", lambda: trace_json(trace), "trace.json", "application/json", **DOWNLOAD)
        st.download_button("Steps as CSV", lambda: trace_csv(trace), "trace.csv", "text/csv", **DOWNLOAD)
    model = trace.model
    versions = ", ".join(f"{name} {version}" for name, version in model.versions.items())
    revision = f" at {model.revision[:10]}" if model.revision else ""
    note(f"{model.name}{revision}, {model.dtype} on {model.device}; {versions}. The JSON opens again with no model.")
