import streamlit as st

from inspector.render.comparison_view import comparison_headline
from inspector.ui import shell
from inspector.ui.compare import controls, form, gate_results, one_prompt, prompt_set, runs, suggestions
from inspector.ui.compare.welcome import welcome
from inspector.ui.jobs import follow
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import moved_notice, reporting

shell.enter(__file__)
st.subheader("Which model or setting stops better?", anchor=False)
with st.container(), reporting():
    runs.follow_link()

mode = controls.mode()
with st.sidebar:
    controls.models()
    if mode == form.PROMPT_SET:
        controls.baseline()
    controls.brakes(mode)
    added = controls.added_traces() if mode == form.ONE_PROMPT else {}
prompts, is_pressed = controls.prompts_and_run(mode)

with st.container(), reporting():
    if is_pressed:
        runs.start(prompts)
run = runs.current_run()

with st.container(), reporting():
    is_running = bool(run and run.job and follow(run.job))
    if run is None:
        if not added:
            welcome(mode)
    elif not is_running:
        run.show_problems()
        moved_notice(runs.moved(run.current().result, prompts))

with reporting():
    linkable, gate = runs.with_added(run, added), None
    if linkable and any(batch.traces for batch in linkable.result.batches):
        comparison = runs.under_brakes(linkable.result)
        gates = {}
        if run and not is_running and (baseline := runs.marked_baseline(comparison)) is not None:
            with st.spinner("Checking the models' files"):
                gates = runs.gates_of(run).against(baseline, comparison)
            gate_results.verdicts(comparison, baseline, gates)
        st.html(comparison_headline(comparison))
        if mode == form.PROMPT_SET and not is_running:
            suggestions.which_settings(linkable.result)
        (one_prompt if comparison.is_single and mode != form.PROMPT_SET else prompt_set).results(comparison)
        if gate := gate_results.gate_to_keep(gates):
            save_and_export(gate.recorded, gate.shown)
        elif not is_running:
            save_and_export(linkable, comparison)
    elif not is_running:
        linkable = None
    runs.publish(linkable, is_running, gate.recorded if gate else None)
