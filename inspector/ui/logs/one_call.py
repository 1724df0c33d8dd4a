"""One call on the Logs page. It is private text, so it is kept in the visitor's session and nowhere else."""

import streamlit as st

from inspector.analysis.explanation import Explanation
from inspector.api.explain import explain
from inspector.calls.key_removal import REMOVED, without_keys
from inspector.calls.pasted import LARGEST_PASTE
from inspector.common.wording import inert
from inspector.render.call_view import call_text_html, corrected_json, correction_note, verdict_html
from inspector.render.eos_chart import eos_chart
from inspector.render.ribbon_cells import trace_cells
from inspector.render.step_scores import panel_data
from inspector.render.turn_view import parts_legend
from inspector.trace.trace import Trace
from inspector.tutorial.example_call import example_call
from inspector.ui.components import ribbon, show_figure, step_panel
from inspector.ui.finding_cards import finding_cards
from inspector.ui.inspect.arrival import open_privately
from inspector.ui.logs.inspect_fields import inspect_fields
from inspector.ui.pickers import kept
from inspector.ui.save_panel import downloads
from inspector.ui.text_elements import note, reporting

_TEXT, _EXPLAINED = "pasted_call", "pasted_call_explained"


def paste_view() -> None:
    state = st.session_state
    state.setdefault(_TEXT, example_call())
    if state.get(_EXPLAINED, ("",))[0] != state[_TEXT] and len(state[_TEXT]) <= LARGEST_PASTE:
        state[_TEXT] = without_keys(state[_TEXT])
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "A response, a raw stream, or a curl command with its output"
        text = st.text_area(label, height=170, **kept(_TEXT))
        st.button("Explain", type="primary")  # leaving the box is what sends its text
    if text == example_call():
        note("This example is a real call to llama-server. Paste your own over it: a command is read, never run.")
    else:
        removed = " Its keys have been removed." if REMOVED in text else ""
        note(f"This text stays in your session, and never goes into a link.{removed}")
    if not text.strip():
        return
    with reporting():
        if state.get(_EXPLAINED, ("",))[0] != text:
            state[_EXPLAINED] = text, explain(text)
        show_explanation(state[_EXPLAINED][1], "pasted")


def show_explanation(explanation: Explanation, key: str) -> None:
    """`key` tells its widgets from those of another explanation on the same page."""
    for number, choice in enumerate(explanation.choices):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(verdict_html(choice))
            if number == 0:
                _run_it_here(explanation, key)
        st.html(call_text_html(choice.call))
        finding_cards(choice.findings)
        if number == 0 and explanation.trace:
            _tokens(explanation.trace, key)
    if explanation.corrected_request is not None:
        st.markdown("**Corrected request**")
    if sentences := correction_note(explanation):
        note(sentences)
    if explanation.corrected_request is not None:
        shown = inert(corrected_json(explanation))
        st.code(shown, language="json", wrap_lines=True, height=300 if len(shown) > 600 else "content")
    downloads(explanation, key)


def _run_it_here(explanation: Explanation, key: str) -> None:
    asked = explanation.asked
    can_run = bool(asked and asked.prompt)
    about = "Fills Inspect with its messages, tools and settings." if can_run else "This needs the request's prompt."
    if st.button("Run it here", f"{key}_run", about, icon=":material/play_arrow:", disabled=not can_run) and asked:
        open_privately(*inspect_fields(asked))


def _tokens(trace: Trace, key: str) -> None:
    with st.container(gap="xxsmall"):
        focus = str(id(trace)), max(0, trace.ending.tokens - 1)
        ribbon(trace_cells(trace), f"{key}_ribbon", label="Generated tokens", focus=focus)
        note(
            f"{parts_legend(trace.turn)}Greener: EOS was closer. "
            "Its rank is known only where it is among the scores that the response lists."
        )
    chart, scores = st.columns([5, 3])
    with chart, st.container(key=f"{key}_linked_chart"):
        show_figure(eos_chart(trace), f"{key}_chart")
    with scores:
        step_panel(panel_data(trace), f"{key}_scores", f"{key}_linked_chart")
