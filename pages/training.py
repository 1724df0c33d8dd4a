import streamlit as st

from inspector.ui import links, shell
from inspector.ui.jobs import outcome
from inspector.ui.training import inputs, lesson, results

shell.enter(__file__)
link = inputs.link()
link.follow()

st.subheader("Does this data teach a model to stop?", anchor=False)

with st.sidebar:
    settings = inputs.settings()

with st.container():
    job = inputs.current_audit(inputs.data_file(), settings)
    if job.needs_network:
        links.offer_download(f"The tokenizer of {settings['tokenizer']} is not on disk yet.")
    elif audit := outcome(job):
        results.report(audit)

st.subheader("See it happen", anchor=False)
lesson.lesson()

link.publish()
