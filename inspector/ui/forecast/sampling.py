"""What the Forecast page samples, and the runs that add more or longer samples."""

from itertools import product
from typing import Any

import streamlit as st

from inspector.analysis.forecast import MOST_SAMPLES
from inspector.common.network import network
from inspector.hosting import sharing
from inspector.trace.batch import Survey
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.trace import PromptInput
from inspector.tutorial.small_models import INSTRUCT
from inspector.ui import links
from inspector.ui.batch_jobs import SurveyRun, Task, has_own_prompts, prompt_set_input, start_run
from inspector.ui.pickers import (
    SAMPLING_SETTINGS,
    STOP_SETTING,
    kept,
    limit_setting,
    models_picker,
    offered,
    sampling_input,
    stop_sequences_input,
)
from inspector.ui.text_elements import reporting

RUN = "fc_run"
_SOURCES = _ONE_PROMPT, _ = ("One prompt", "A prompt set")
_TEMPERATURES = [n / 10 for n in range(1, 21)]
_MOST_SERIES = 3


def link() -> links.Link:
    settings = {
        "models": links.many(offered(INSTRUCT), _MOST_SERIES, is_model=True),
        "temperatures": links.many([0.8], _MOST_SERIES, links.within(None, 0.01, 100.0).kind),
        "source": links.one_of(_SOURCES),
        "prompt": links.Setting("Say hello."),
        "samples": links.within(min(64, most_samples()), 1, MOST_SAMPLES),
        "cap": limit_setting(96),
        "top_p": SAMPLING_SETTINGS["top_p"],
        "seed": SAMPLING_SETTINGS["seed"]._replace(default=0),
        "stop": STOP_SETTING,
        "limit": limit_setting(40),
    }
    return links.Link("fc_", settings)


def most_samples() -> int:
    return terms.caps.samples if (terms := sharing.terms()) else MOST_SAMPLES


def can_be_linked() -> bool:
    return RUN in st.session_state and (st.session_state.fc_source == _ONE_PROMPT or not has_own_prompts("fc_set"))


def settings() -> None:
    models_picker("fc_models", "Models", _MOST_SERIES)
    temperatures = sorted({*_TEMPERATURES, *st.session_state.fc_temperatures})
    st.multiselect(
        "Temperatures", temperatures, max_selections=_MOST_SERIES, select_all=False, **kept("fc_temperatures")
    )
    left, right = st.columns(2)
    left.number_input("Samples", 1, MOST_SAMPLES, step=32, **kept("fc_samples"))
    right.number_input("Cap on each", 1, MOST_TOKENS, step=32, help="A sample is cut at this length.", **kept("fc_cap"))
    for column, name in ((left, "top_p"), (right, "seed")):
        with column:
            sampling_input(name, f"fc_{name}")


def stop_sequences() -> list[str]:
    return stop_sequences_input("fc_stop")


def prompts_and_run(stop: list[str], is_linked_run: bool) -> None:
    state = st.session_state
    source = st.segmented_control("Sample", _SOURCES, required=True, label_visibility="collapsed", **kept("fc_source"))
    ready = bool(state.fc_models and state.fc_temperatures)
    run: dict[str, Any] = {"label": "Run", "type": "primary", "icon": ":material/play_arrow:"}
    prompts: list[PromptInput] | None
    if source == _ONE_PROMPT:
        with st.form("forecast", border=False), st.container(horizontal=True, vertical_alignment="center"):
            prompts = [st.text_area("Prompt", height=68, label_visibility="collapsed", **kept("fc_prompt"))]
            pressed = st.form_submit_button(**run, disabled=not ready)
    else:
        prompts = prompt_set_input("fc_set")
        pressed = st.button(**run, disabled=not (ready and prompts))
    if prompts and (pressed or is_linked_run):
        options = {"max_tokens": state.fc_cap, "top_p": state.fc_top_p, "seed": state.fc_seed, "stop": stop}
        series = product(state.fc_models, state.fc_temperatures)
        with network(allowed=pressed), reporting():
            start_run(RUN, [_fresh(name, heat, prompts, state.fc_samples, options) for name, heat in series])


def grow(run: SurveyRun, samples: int | None = None, max_tokens: int | None = None) -> None:
    """Keep every sample so far, and add more of them or let the cut ones run longer."""
    st.session_state.update(
        fc_samples=samples or st.session_state.fc_samples, fc_cap=max_tokens or st.session_state.fc_cap
    )

    def task(choice: ModelChoice, survey: Survey) -> Task:
        return (
            choice,
            survey,
            lambda model, job: model.grow(survey, samples=samples, max_tokens=max_tokens, progress=job.report),
        )

    start_run(
        RUN, [task(choice, survey) for choice, survey in zip(run.choices, run.surveys, strict=True) if survey.rows]
    )


def _fresh(name: str, temperature: float, prompts: list[PromptInput], samples: int, options: dict[str, Any]) -> Task:
    choice = ModelChoice.parse(name)
    survey = Survey(f"{choice.label}, temperature {temperature:g}", prompts)

    def run(model: Any, job: Any) -> None:
        model.sample(survey, samples, temperature=temperature, progress=job.report, **options)

    return choice, survey, run
