from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from inspector.hosting.gate import Gate
from inspector.hosting.startup import lifespan
from inspector.ui.shell import navigate

# The server imports this file once, and then runs it as a script for every page view.
if __name__ == "__main__":
    navigate(Path(__file__).parent)
else:
    app = st.App(__file__, middleware=[Middleware(Gate)], lifespan=lifespan)
