import streamlit as st

from inspector.ui import shell
from inspector.ui.text_elements import reporting
from inspector.ui.tour import player

shell.enter(__file__)
player.LINK.follow()

with st.container(key="tour"):
    scene = player.heading_and_keys()
    with st.container(key=f"scene_{st.session_state.tour_scene}"), reporting():
        if player.is_ready(scene):
            player.play(scene)

player.LINK.publish()
