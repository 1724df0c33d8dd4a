"""The answer at the top of the Inspect page: verdict, ribbon, chart and scores."""

import streamlit as st

from inspector.common.wording import quote
from inspector.findings.finding import Finding
from inspector.render.eos_chart import eos_chart
from inspector.render.ribbon_cells import plain_cells, trace_cells
from inspector.render.turn_view import parts_legend
from inspector.storage.prompt_files import prompt_text
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.verdict import finish_line, verdict
from inspector.ui.components import ribbon, show_figure, step_panel
from inspector.ui.finding_cards import worst_finding
from inspector.ui.inspect import actions
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.jobs import POLL_SECONDS, job_status
from inspector.ui.text_elements import alert, headline, moved_notice, note

_CHART = "linked_chart"
_LIVE_TOKENS = 300


def notices(workspace: Workspace) -> None:
    with st.container():  # always present, so that a message does not shift and redraw what follows
        for message in dict.fromkeys(filter(None, [workspace.problem, *workspace.brake_problems])):
            alert(message)
        if workspace.from_log is not None and (workspace.trace or workspace.job):
            note("A logged call was loaded here, so no prompt or setting goes into the address bar until you reload.")
        if not (trace := workspace.trace) or workspace.job:
            return
        # The controls describe the original, even while a branch with another prompt is in view.
        original, shown = workspace.branches[0].trace, workspace.branches[workspace.shown]
        if changed := actions.departures(original):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                given = quote(prompt_text(trace.request.prompt))
                moved_notice(changed, f"Press Run to apply them. Below is {trace.model.choice.label}, given {given}.")
                st.button("Undo the changes", on_click=actions.restore_controls, args=(original,), type="tertiary")
        if shown.prompt_name:
            note(f"The branch in view has another prompt than the one above: {shown.prompt_name}")


@st.fragment(run_every=POLL_SECONDS)
def live(workspace: Workspace) -> None:
    if workspace.job is None:
        st.rerun()
    job_status(workspace.job)
    if (recording := workspace.pending.recording) and recording.steps:
        # Only the latest tokens, or drawing a long run would slow it. The start moves in jumps, so few are redrawn.
        start = max(0, len(recording.steps) // _LIVE_TOKENS - 1) * _LIVE_TOKENS
        ribbon(plain_cells(recording.steps[start:]), "live_ribbon", follow=True)
        if recording.ending.finish_reason:
            headline(recording.ending.reason, verdict(recording.trace()), "Recording what would have come next.")


def verdict_and_ribbon(workspace: Workspace, trace: Trace, findings: list[Finding]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        headline(trace.ending.reason, verdict(trace), finish_line(trace, trace.ending))
        if trace.ending.reason is Reason.UNRECORDED:
            if trace.model.capabilities.continues:
                st.button("Continue", on_click=workspace.go_on, help="Runs the model from where the trace stops.")
            elif trace.model.capabilities.reloads and not trace.remark:
                st.button("Run again", on_click=workspace.go_on, help="This back end has to start from the prompt.")
    with st.container(gap="xxsmall"):
        worst_finding(findings)
        ribbon(
            trace_cells(trace),
            "ribbon",
            label="Generated tokens",
            focus=workspace.focus,
            on_stop=actions.add_stop_sequence,
        )
        note(
            f"{parts_legend(trace.turn)}Greener: EOS was closer. Grey: never sent. "
            "Click a token or use the arrow keys; select text to stop at it."
        )


def chart(workspace: Workspace, trace: Trace) -> None:
    with st.container(key=_CHART):
        others = [(it.name, it.trace) for n, it in enumerate(workspace.branches) if n != workspace.shown]
        show_figure(eos_chart(trace, others), "eos_chart")


def scores(workspace: Workspace, trace: Trace) -> None:
    if not trace.steps:  # a bias can leave the very first in doubt
        return
    if not trace.model.capabilities.continues:
        step_panel(workspace.panel(trace), "step_panel", _CHART)
        note(trace.model.cannot("branch, or record past the ending"))
    else:
        step_panel(workspace.panel(trace), "step_panel", _CHART, lambda it: workspace.branch(it["step"], it["token"]))
