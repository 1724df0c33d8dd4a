import streamlit as st

from inspector.ui import saved, shell
from inspector.ui.markup import reporting

shell.enter(__file__)
saved.LINK.follow()

st.subheader("Saved runs", anchor=False)
with reporting():
    saved.listing()

saved.LINK.publish()
