"""The plain facts of a trace: what went in, what came back, and the files to take away."""

import streamlit as st

from inspector.common.wording import count, listed
from inspector.render.ribbon_cells import plain_cells
from inspector.render.turn_view import returned_html
from inspector.trace.trace import Trace
from inspector.ui.components import ribbon
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.pickers import kept
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import note, text_block


def returned_text(trace: Trace) -> None:
    with st.container(gap="xxsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            st.markdown("**Returned text**", width="content")
            special = st.toggle("Show special tokens", **kept("show_special"))
        if special:
            text_block(trace.text_with_special_tokens)
        else:
            st.html(returned_html(trace))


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


def files(workspace: Workspace, trace: Trace) -> None:
    save_and_export(workspace.branches[workspace.shown].recording, trace)
    model = trace.model
    versions = ", ".join(f"{name} {version}" for name, version in model.versions.items())
    revision = f" at {model.revision[:10]}" if model.revision else ""
    speedups = f" Speedups: {listed(model.speedups)}." if model.speedups else ""
    note(f"{model.name}{revision}, {model.placement}; {versions}.{speedups} The JSON opens again with no model.")
