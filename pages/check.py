import streamlit as st

from inspector.common.network import network
from inspector.ui import links, model_check, shell
from inspector.ui.jobs import outcome
from inspector.ui.pickers import kept, model_picker

shell.enter(__file__)
link = model_check.link()
is_linked_run = links.RUN in (link.follow() or ())

with st.container(horizontal=True, vertical_alignment="bottom"):
    model_picker("check_model", "A Hugging Face name, a folder or a GGUF file")
    weights = st.toggle("Score the weights too", help="Downloads and loads the model.", **kept("check_weights"))
    if (pressed := st.button("Check", type="primary")) or is_linked_run:
        with network(allowed=pressed):
            model_check.start(st.session_state.check_model or "", weights)

if model_check.JOB not in st.session_state:
    st.subheader("Will this model stop at the end of its turn?", anchor=False)
    st.write(
        "Press **Check** to set its config, tokenizer and chat template against each other. No weights are needed."
    )
elif check := outcome(st.session_state[model_check.JOB]):
    model_check.report(check)

link.publish(has_result=model_check.JOB in st.session_state)
