import streamlit as st

from inspector.ui import saved_list as saved
from inspector.ui import shell
from inspector.ui.text_elements import reporting

shell.enter(__file__)
saved.LINK.follow()

st.subheader("Saved runs", anchor=False)
with reporting():
    saved.listing()

saved.LINK.publish()
