import streamlit as st

from inspector.ui import shell
from inspector.ui.inspect import controls, details, result
from inspector.ui.inspect.bench import current_bench

shell.enter(__file__)
bench = current_bench()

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
    result.verdict_and_ribbon(bench, bench.trace)
    chart, scores = st.columns([5, 3])
    with chart:
        result.chart(bench, bench.trace)
    with scores:
        result.scores(bench, bench.trace)
    details.returned_text(bench.trace)

    prompt, export = st.tabs(["Prompt as the model saw it", "Export"], key="inspect_tab", on_change="rerun")
    if prompt.open:
        with prompt:
            details.prompt_as_seen(bench.trace)
    if export.open:
        with export:
            details.export(bench.trace)
