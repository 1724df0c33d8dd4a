import streamlit as st

from inspector.ui import shell
from inspector.ui.jobs import outcome
from inspector.ui.training import inputs, lesson, results

shell.enter(__file__)

with st.sidebar:
    settings = inputs.settings()

with st.container():
    if audit := outcome(inputs.current_audit(inputs.data_file(), settings)):
        results.report(audit)

st.subheader("See it happen", anchor=False)
lesson.lesson()
