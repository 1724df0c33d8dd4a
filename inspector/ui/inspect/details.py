"""The plain facts of a trace: what went in, what came back, and the files to take away."""

import streamlit as st

from inspector.common.wording import count
from inspector.hosting import sharing
from inspector.render.html_export import trace_html
from inspector.render.ribbon_cells import plain_cells
from inspector.storage.result_file import trace_csv, trace_json
from inspector.storage.run_database import LONGEST_NAME
from inspector.trace.trace import Trace
from inspector.ui.components import ribbon
from inspector.ui.inspect.workspace import Bench
from inspector.ui.pickers import DOWNLOAD, html_download, kept
from inspector.ui.resources import saved_runs
from inspector.ui.text_elements import note, text_block


def returned_text(trace: Trace) -> None:
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            st.markdown("**Returned text**", width="content")
            special = st.toggle("Show special tokens", **kept("show_special"))
        text_block(trace.text_with_special_tokens if special else trace.ending.text)


def prompt_as_seen(trace: Trace) -> None:
    model, prompt = trace.model, trace.prompt
    if not prompt.tokens:
        note("This server does not say how it rendered or encoded the prompt. This is what it was sent.")
        text_block(prompt.raw or "\n".join(f"{it.get('role')}: {it.get('content')}" for it in prompt.messages or ()))
        return
    how = "rendered by the chat template" if prompt.messages else "with no template"
    context = f" The context holds {model.context_size:,}." if model.context_size else ""
    note(f"{count(len(prompt.tokens), 'token')}, {how}.{context}")
    ribbon(plain_cells(prompt.tokens), "prompt_ribbon", label="Prompt tokens")


def save_and_export(bench: Bench, trace: Trace) -> None:
    def save() -> None:
        with bench.reporting():
            bench.saved_as = saved_runs().save(trace, st.session_state.run_name)

    with st.form("save", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Name", max_chars=LONGEST_NAME, key="run_name", width=420)
        st.form_submit_button("Save run", icon=":material/bookmark:", on_click=save)
    if bench.saved_as:
        note("Saved. The address bar now links to it, and it is listed under Saved.")
    elif sharing.terms():
        note("Everyone who uses this dashboard can open a saved run.")
    with st.container(horizontal=True):
        st.download_button("Trace as JSON", lambda: trace_json(trace), "trace.json", "application/json", **DOWNLOAD)
        st.download_button("Steps as CSV", lambda: trace_csv(trace), "trace.csv", "text/csv", **DOWNLOAD)
        html_download(lambda: trace_html(trace), "trace.html")
    model = trace.model
    versions = ", ".join(f"{name} {version}" for name, version in model.versions.items())
    revision = f" at {model.revision[:10]}" if model.revision else ""
    where = f"served by {model.server}" if model.server else f"{model.dtype} on {model.device}"
    note(f"{model.name}{revision}, {where}; {versions}. The JSON opens again with no model.")
