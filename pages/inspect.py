import streamlit as st

from inspector import diagnose
from inspector.ui import shell
from inspector.ui.inspect import arrival, controls, details, form, result, what_if

shell.enter(__file__)
bench = arrival.current_bench()

with st.sidebar:
    controls.model_and_format()
    controls.brakes(bench)
    controls.conversation()
    controls.sampling(bench)
    controls.open_saved(bench)

controls.prompt_and_run(bench)
result.problem(bench)

if bench.job:
    result.live(bench)
elif bench.trace is None:
    result.welcome(bench)
else:
    trace, findings = bench.trace, diagnose(bench.trace)
    result.verdict_and_ribbon(bench, trace, findings)
    chart, scores = st.columns([5, 3])
    with chart:
        result.chart(bench, trace)
    with scores:
        result.scores(bench, trace)
    what_if.branches(bench)
    details.returned_text(trace)
    contents = (
        lambda: what_if.findings(bench, findings),
        lambda: what_if.sweep_chart(trace),
        lambda: what_if.engines(trace),
        lambda: details.prompt_as_seen(trace),
        lambda: details.save_and_export(bench, trace),
    )
    shell.lazy_tabs("tab", dict(zip(form.TABS, contents, strict=True)))

arrival.publish(bench)
