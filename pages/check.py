import streamlit as st

from inspector.ui import check_page, shell
from inspector.ui.pickers import kept, model_picker
from inspector.ui.text_elements import reporting

shell.enter(__file__)
st.subheader("Will this model stop at the end of its turn?", anchor=False)
with st.container(), reporting():
    check_page.follow_link()

with st.container(horizontal=True, vertical_alignment="bottom"):
    model_picker("check_model", "A Hugging Face name, a folder, a GGUF file, a Modelfile or Ollama's NAME@URL")
    st.toggle("Score the weights too", help="Downloads and loads the model.", **kept("check_weights"))
    st.button("Check", type="primary", on_click=check_page.start)

if check_page.has_started():
    with reporting():
        check_page.results()
else:
    check_page.welcome()
    check_page.link().publish()
