import streamlit as st

from inspector.tutorial.example_dataset import EXAMPLE_FILE
from inspector.ui import links, shell
from inspector.ui.jobs import outcome
from inspector.ui.text_elements import moved_notice, note, reporting
from inspector.ui.training import controls, lesson, results, runs

shell.enter(__file__)
st.subheader("Does this data teach a model to stop?", anchor=False)
with st.container(), reporting():
    runs.follow_link()

with st.sidebar:
    controls.settings()

with st.container(), reporting():
    upload, file = controls.uploaded_file(), None
    if linkable := runs.opened(upload):
        with st.container(horizontal=True, vertical_alignment="center"):
            note("This audit was opened from a link. Upload its file to see the rows, or to audit it again.")
            st.button("Close it", on_click=runs.close_opened, type="tertiary")
        moved_notice(runs.moved(linkable.result), "Upload a file to apply them.")
    else:
        if not upload:
            note("Showing a small example with the usual faults in it.")
        job = runs.current_job(file := upload or EXAMPLE_FILE)
        if job.needs_network:
            links.offer_download(f"The tokenizer of {st.session_state.audit_tokenizer} is not on disk yet.")
        else:
            linkable = outcome(job)
    if linkable:
        results.report(linkable, file)
    runs.publish(linkable, file)

st.subheader("See it happen", anchor=False)
lesson.lesson()
