import streamlit as st

from inspector.ui import links, shell
from inspector.ui.logs import many_calls, one_call
from inspector.ui.pickers import kept

VIEWS = {"many": "Many calls", "one": "One call"}

shell.enter(__file__)
# Logs hold private text, so the link carries the view and nothing else.
link = links.Link("logs_", {"view": links.one_of(VIEWS)})
link.follow()
with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader("Why did these calls end?", anchor=False)
    view = st.segmented_control(
        "View",
        list(VIEWS),
        format_func=VIEWS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **kept("logs_view"),
    )
link.publish()

if view == "one":
    one_call.paste_view()
else:
    many_calls.log_view()
