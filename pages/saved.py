import streamlit as st

from inspector.ui import saved_list, shell
from inspector.ui.text_elements import reporting

shell.enter(__file__)
saved_list.LINK.follow()

st.subheader("Saved runs: what has been kept here?", anchor=False)
with reporting():
    saved_list.listing()
with reporting():
    saved_list.open_from_file()

saved_list.LINK.publish()
