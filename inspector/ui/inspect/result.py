"""The answer at the top of the Inspect page: verdict, ribbon, chart and scores."""

import streamlit as st

from inspector.findings.finding import Finding
from inspector.render.eos_chart import eos_chart
from inspector.render.ribbon_cells import plain_cells, trace_cells
from inspector.trace.model_info import server_cannot
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.verdict import finish_line, verdict
from inspector.ui.components import ribbon, show_figure, step_panel
from inspector.ui.finding_cards import worst_finding
from inspector.ui.inspect import form
from inspector.ui.inspect.workspace import Bench
from inspector.ui.jobs import POLL_SECONDS, job_status
from inspector.ui.pickers import known_models
from inspector.ui.text_elements import alert, headline, note

_CHART = "linked_chart"
_LIVE_TOKENS = 300


def problem(bench: Bench) -> None:
    with st.container():  # always present, so that a message does not shift and redraw what follows
        for message in dict.fromkeys(filter(None, [bench.problem, bench.brake_problem])):
            alert(message)


def welcome(bench: Bench) -> None:
    st.subheader("Why did the output end there?", anchor=False)
    st.write("Press **Run** to trace the model. Then move a brake, and the ending moves with it.")
    headline(Reason.STOP_TOKEN, "A stop token", "The model's own signal that it has finished, also called EOS.")
    headline(Reason.STOP_SEQUENCE, "A stop sequence", "Your text. When it appears, the output is cut there.")
    headline(Reason.MAX_TOKENS, "A limit", "max_tokens, or the context window, whether or not the model is done.")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Or try:", width="content")
        for name, example in form.EXAMPLES.items():
            if example["model"] in known_models():
                st.button(name, on_click=bench.start_example, args=(name,))
        st.page_link("pages/tour.py", label="Take the tour", icon=":material/school:")


@st.fragment(run_every=POLL_SECONDS)
def live(bench: Bench) -> None:
    if bench.job is None:
        st.rerun()
    job_status(bench.job)
    if (recording := bench.run.recording) and recording.steps:
        # Only the latest tokens, or drawing a long run would slow it. The start moves in jumps, so few are redrawn.
        start = max(0, len(recording.steps) // _LIVE_TOKENS - 1) * _LIVE_TOKENS
        ribbon(plain_cells(recording.steps[start:]), "live_ribbon", follow=True)
        if recording.ending.finish_reason:
            headline(recording.ending.reason, verdict(recording.trace()), "Recording what would have come next.")


def verdict_and_ribbon(bench: Bench, trace: Trace, findings: list[Finding]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        headline(trace.ending.reason, verdict(trace), finish_line(trace, trace.ending))
        if trace.ending.reason is Reason.UNRECORDED:
            if not trace.model.server:
                st.button("Continue", on_click=bench.go_on, help="Runs the model from where the trace stops.")
            elif not trace.remark:
                st.button("Run again", on_click=bench.go_on, help=server_cannot("go on from a recorded step"))
    with st.container(gap="xxsmall"):
        worst_finding(findings)
        ribbon(
            trace_cells(trace), "ribbon", label="Generated tokens", focus=bench.focus, on_stop=form.add_stop_sequence
        )
        note(
            "Greener: EOS was closer. Grey: never sent. Click a token or use the arrow keys; select text to stop at it."
        )


def chart(bench: Bench, trace: Trace) -> None:
    with st.container(key=_CHART):
        others = [it for n, it in enumerate(bench.named_branches()) if n != bench.shown]
        show_figure(eos_chart(trace, others), "eos_chart")


def scores(bench: Bench, trace: Trace) -> None:
    if trace.model.server:
        step_panel(bench.panel(trace), "step_panel", _CHART)
        note(server_cannot("branch, or record past the ending"))
    else:
        step_panel(bench.panel(trace), "step_panel", _CHART, lambda it: bench.branch(it["step"], it["token"]))
