import streamlit as st

from inspector import diagnose
from inspector.ui import shell
from inspector.ui.inspect import arrival, controls, details, form, result, what_if, why_here
from inspector.ui.inspect.welcome import welcome
from inspector.ui.text_elements import reporting

shell.enter(__file__)
workspace = arrival.current_workspace()

with st.sidebar:
    controls.model_and_format()
    controls.brakes(workspace)
    controls.conversation()
    controls.sampling(workspace)
    controls.open_saved(workspace)

controls.prompt(workspace)
result.notices(workspace)

if workspace.job:
    result.live(workspace)
elif workspace.trace is None:
    welcome(workspace)
else:
    trace, findings = workspace.trace, diagnose(workspace.trace)
    result.verdict_and_ribbon(workspace, trace, findings)
    why_here.section(workspace, trace)
    chart, scores = st.columns([5, 3])
    with chart:
        result.chart(workspace, trace)
    with scores:
        result.scores(workspace, trace)
    what_if.branches(workspace)
    details.returned_text(trace)
    contents = (
        lambda: what_if.findings(workspace, trace, findings),
        lambda: what_if.sweep_chart(trace),
        lambda: what_if.engines(trace),
        lambda: details.prompt_as_seen(trace),
        lambda: details.files(workspace, trace),
    )
    shell.lazy_tabs("tab", dict(zip(form.TABS, contents, strict=True)))

with reporting():
    arrival.publish(workspace)
