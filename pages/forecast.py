import streamlit as st

from inspector.ui import shell
from inspector.ui.forecast import controls, results, runs
from inspector.ui.forecast.welcome import welcome
from inspector.ui.pickers import max_tokens_input
from inspector.ui.text_elements import moved_notice, reporting

shell.enter(__file__)
st.subheader("What should max_tokens be?", anchor=False)
with st.container(), reporting():
    runs.follow_link()

with st.sidebar:
    controls.settings()
    st.caption("The settings above apply from the next Run. The limit below is judged at once.")
    limit = max_tokens_input("fc_limit")
prompts, is_pressed = controls.prompts_and_run()

with st.container(), reporting():
    if is_pressed:
        runs.start(prompts)
run = runs.current_run()

if run is None:
    welcome()
elif run.job and run.is_running:
    results.live(run, run.job, limit)
else:
    with st.container():
        run.show_problems()
        moved_notice(runs.moved(run.current().result, prompts))
    results.finished(run, limit)

with reporting():
    runs.publish(run)
