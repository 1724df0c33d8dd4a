"""What the Inspect page's buttons do: each turns the controls into a request, or a request into the controls."""

from dataclasses import replace

import streamlit as st

from inspector.api.result_files import expect, parse_result
from inspector.common.errors import InspectorError
from inspector.common.wording import escape
from inspector.findings.finding import Finding
from inspector.findings.trace.fix_replay import moves_brakes_only, under_fix
from inspector.hosting import sharing
from inspector.trace.request import Request
from inspector.trace.trace import Trace
from inspector.ui.inspect import form
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.links import Fields
from inspector.ui.result_links import Linkable


def run(workspace: Workspace) -> None:
    with workspace.reporting():
        workspace.run(_afresh(form.request_of(form.link().fields())))


def run_example(workspace: Workspace, name: str) -> None:
    link = form.link()
    link.fill({key: it for key, it in link.defaults().items() if key not in form.LOOKS} | form.EXAMPLES[name])
    run(workspace)


def run_with(workspace: Workspace, request: Request) -> None:
    form.link().fill(request_fields(request))
    run(workspace)


def apply_fix(workspace: Workspace, trace: Trace, finding: Finding) -> None:
    """A cure is for the run in view, whatever has been typed since."""
    if (fix := finding.fix) is None:
        return
    earlier, workspace.trial = workspace.job, None
    if fix.run_on:
        workspace.run_on(fix.run_on)
    elif moves_brakes_only(fix):
        fixed = under_fix(trace, fix)
        form.link().fill(form.brake_fields(fixed.request.brakes))
        if fix.outcome is None:
            workspace.go_on_under(fixed.brakes)
    else:
        run_with(workspace, trace.request.changed(**fix.settings))
    if workspace.job is not earlier:
        workspace.pending.fixing = trace, finding


def restore_controls(trace: Trace) -> None:
    form.link().fill(trace_fields(trace))


def open_file(workspace: Workspace, name: str, content: bytes) -> None:
    with workspace.reporting():
        trace = expect(Trace, parse_result(content, name), name)
        workspace.open(Linkable(trace))
        restore_controls(trace)


def add_stop_sequence(text: str) -> None:
    st.session_state.stop = list(dict.fromkeys([*st.session_state.stop, escape(text)]))


def departures(trace: Trace) -> list[str]:
    """The settings in which the controls no longer describe this trace."""
    try:
        return trace.departures(form.request_of(form.link().fields()))
    except InspectorError:
        return ["settings that are not valid"]


def trace_fields(trace: Trace) -> Fields:
    fields = request_fields(trace.request)
    if not trace.model.capabilities.reloads:
        del fields["model"]
    return fields


def request_fields(request: Request) -> Fields:
    return form.fields_of(_afresh(replace(request, model=sharing.as_hosted(request.model))))


def _afresh(request: Request) -> Request:
    """Run starts a new original, even with a branch in view."""
    return replace(request, overrun=form.OVERRUN, edits=())
