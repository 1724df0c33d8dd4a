import streamlit as st

from inspector.ui import links, shell
from inspector.ui.forecast import results, sampling
from inspector.ui.pickers import max_tokens_input

shell.enter(__file__)
link = sampling.link()
is_linked_run = links.RUN in (link.follow() or ())

with st.sidebar:
    sampling.settings()
    stop = sampling.stop_sequences()
    st.caption("The settings above apply from the next Run. The limit below is judged at once.")
    limit = max_tokens_input("fc_limit")

sampling.prompts_and_run(stop, is_linked_run)

if run := st.session_state.get(sampling.RUN):
    results.results(run, limit)
else:
    st.subheader("What should max_tokens be?", anchor=False)
    st.write(
        "Press **Run** to sample many answers and see how long they run. Add models or temperatures to overlay them."
    )

link.publish(has_result=sampling.can_be_linked())
