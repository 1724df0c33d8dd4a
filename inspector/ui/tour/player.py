"""Moving through the scenes, and getting each one's runs ready."""

from typing import Literal

import streamlit as st

from inspector.common.network import network
from inspector.trace.settings import MOST_TOKENS
from inspector.tutorial import tour_runs
from inspector.ui import links
from inspector.ui.components import run_scripts
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.text_elements import note
from inspector.ui.tour import basics, mistakes, tool_calls
from inspector.ui.tour.shared_runs import made, prepare
from inspector.ui.tour.stage import Scene

SCENES = (*basics.SCENES, *mistakes.SCENES, *tool_calls.SCENES)
LINK = links.Link(
    "tour_",
    {
        "scene": links.within(1, 1, len(SCENES)),
        "text": links.Setting("Tokenizers split unusual words: zeugma, 2027"),
        "step": links.within(0, 0, MOST_TOKENS),
        "prompt": links.one_of(basics.QUESTIONS),
        "stop": links.Setting(r"\n"),
        "limit": links.within(48, 1, tour_runs.LOOP.tokens),
        "stop_tokens": links.many([basics.TURN_END], 2, Literal[basics.TURN_END, basics.TEXT_END]),
        "words": links.Setting("The cat studies quantum flux."),
        **dict.fromkeys((*mistakes.FIXES, tool_calls.FIX), links.Setting(False, bool)),
    },
)


def heading_and_keys() -> Scene:
    state = st.session_state
    number: int = state.tour_scene
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(f":gray[{number}/{len(SCENES)}] {SCENES[number - 1].title}", anchor=False)
        st.button("Previous", "previous_scene", shortcut="Left", on_click=_move, args=(-1,), disabled=number == 1)
        st.button(
            "Next",
            "next_scene",
            shortcut="Right",
            on_click=_move,
            args=(1,),
            disabled=number == len(SCENES),
            type="primary",
        )
    run_scripts("tour_keys")
    return SCENES[number - 1]


def is_ready(scene: Scene) -> bool:
    """Otherwise its runs are started from what is on disk, and anything more is offered as a download."""
    state = st.session_state
    if all(need in made for need in scene.needs):
        return True
    request = (scene.needs, state.get("tour_downloads", False))
    if state.get("tour_request") != request:
        state.tour_request = request
        with network(allowed=request[1]):
            start_job("tour_job", lambda job: prepare(scene.needs, job.report))
    job: Job = state.tour_job
    if job.needs_network:
        st.button(
            "Download",
            icon=":material/download:",
            type="primary",
            on_click=state.update,
            args=({"tour_downloads": True},),
        )
        note("The tour runs four small models, about 1.5 GB in all. Each is fetched when a scene first needs it.")
        return False
    outcome(job)
    if job.finished and job.problem:
        st.button("Try again", on_click=state.pop, args=("tour_request",))
    return job.finished and all(need in made for need in scene.needs)


def play(scene: Scene) -> None:
    page, title, settings = scene.play()
    parameters = links.as_parameters(settings)
    st.page_link(
        f"pages/{page}.py", label=f"Open this in {title}", icon=":material/open_in_new:", query_params=parameters
    )


def _move(by: int) -> None:
    st.session_state.tour_scene = max(1, min(len(SCENES), st.session_state.tour_scene + by))
