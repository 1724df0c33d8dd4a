"""How a view reaches the Inspect page by link, and how it is written back as one."""

import streamlit as st

from inspector.common.network import network
from inspector.common.wording import is_id
from inspector.trace.trace import Trace
from inspector.ui import links
from inspector.ui.inspect import actions, form
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.links import Fields
from inspector.ui.result_links import SAVED, STEP, open_linked, publish_result


def current_workspace() -> Workspace:
    link = form.link()
    given = link.follow()
    workspace: Workspace = st.session_state.setdefault("workspace", Workspace())
    with network(allowed=given is None):
        if given is not None:
            workspace.cancel()
            workspace = st.session_state.workspace = Workspace()
            with workspace.reporting():
                _follow(workspace, link, given)
        workspace.settle(lambda: form.brakes_of(link.fields()))
    return workspace


def open_privately(fields: Fields, remarks: str) -> None:
    """Go to Inspect with a logged request in its controls. The model stays the one that the visitor chose."""
    link = form.link()
    if earlier := st.session_state.get("workspace"):
        earlier.cancel()
    st.session_state.workspace = Workspace(from_log=remarks)
    link.fill({name: it for name, it in link.defaults().items() if name not in form.MODEL_FIELDS} | fields)
    st.switch_page("pages/inspect.py")


def publish(workspace: Workspace) -> None:
    link, trace = form.link(), workspace.trace
    looks = {name: st.session_state[name] for name in form.LOOKS}
    if workspace.from_log is not None:
        saved = workspace.branches[workspace.shown].recording if trace else None
        link.show(links.as_parameters({SAVED: saved.saved_id}) if saved and saved.is_saved else {})
    elif workspace.job and workspace.pending.request:
        link.publish(form.fields_of(workspace.pending.request) | looks | {links.RUN: 1})
    elif trace is None:
        unused = {f"{part}_{n}" for n in range(st.session_state.turns, form.MOST_TURNS) for part in ("role", "content")}
        link.publish({name: value for name, value in link.fields().items() if name not in unused})
    else:
        request = trace.request
        can_be_made = trace.model.capabilities.reloads and "chat_template" not in request.template_args
        fields = form.fields_of(
            request if trace.model.capabilities.continues else request.changed(overrun=form.OVERRUN)
        )
        view = form.brake_fields(request.brakes) | {k: it for k, it in looks.items() if it != link.settings[k].default}
        publish_result(link, workspace.branches[workspace.shown].recording, fields if can_be_made else None, view)


def _follow(workspace: Workspace, link: links.Link, given: Fields) -> None:
    def answers_link(trace: Trace) -> bool:
        request = form.request_of(link.fields())
        return request.edits == trace.edits and not trace.departures(request)

    if linked := open_linked(link, given, Trace, actions.trace_fields, answers_link):
        workspace.open(linked)
        if is_id(step := given.get(STEP, "")):
            workspace.look_at(max(0, min(int(step), len(linked.result.steps) - 1)))
        if SAVED in given and given.get("stop_tokens") == _own_stop_tokens(linked.result):
            link.fill({"stop_tokens": [form.OWN_STOP_TOKENS]})  # the first release's links spell them out
    elif links.RUN in given:
        workspace.run(form.request_of(link.fields()))


def _own_stop_tokens(trace: Trace) -> list[str] | bool:
    return trace.brakes.stop_tokens is None and [form.as_typed(trace.token_name(it)) for it in trace.stop_ids]
