"""What the Forecast page samples, and the runs that add more or longer samples."""

from itertools import product
from typing import Any

import streamlit as st

from inspector.analysis.forecast import MOST_SAMPLES
from inspector.analysis.survey import Survey
from inspector.core.model_info import ModelChoice
from inspector.core.settings import MOST_TOKENS
from inspector.core.trace import PromptInput
from inspector.tokenizing.model_files import short_name
from inspector.ui.pickers import SUGGESTED_MODELS, choices, kept, known_models, set_defaults, stop_sequences_input
from inspector.ui.surveys import SurveyRun, Task, prompt_set_input, start_run

RUN = "fc_run"
_TEMPERATURES = [n / 10 for n in range(1, 21)]


def settings() -> None:
    set_defaults({"fc_models": [SUGGESTED_MODELS[0]], "fc_temperatures": [0.8], "fc_stop": [], "fc_limit": 40})
    set_defaults({"fc_samples": 64, "fc_cap": 96, "fc_top_p": 1.0, "fc_seed": 0, "fc_prompt": "Say hello."})
    models = choices(known_models(), st.session_state.fc_models)
    st.multiselect("Models", models, accept_new_options=True, max_selections=3, select_all=False, **kept("fc_models"))
    st.multiselect("Temperatures", _TEMPERATURES, max_selections=3, select_all=False, **kept("fc_temperatures"))
    left, right = st.columns(2)
    left.number_input("Samples", 1, MOST_SAMPLES, step=32, **kept("fc_samples"))
    right.number_input("Cap on each", 1, MOST_TOKENS, step=32, help="A sample is cut at this length.", **kept("fc_cap"))
    left.number_input("top_p", 0.0, 1.0, step=0.05, **kept("fc_top_p"))
    right.number_input("seed", 0, **kept("fc_seed"))


def stop_sequences() -> list[str]:
    return stop_sequences_input("fc_stop")


def prompts_and_run(stop: list[str]) -> None:
    state = st.session_state
    source = st.segmented_control(
        "Sample",
        ["One prompt", "A prompt set"],
        default="One prompt",
        required=True,
        label_visibility="collapsed",
        **kept("fc_source"),
    )
    ready = bool(state.fc_models and state.fc_temperatures)
    run: dict[str, Any] = {"label": "Run", "type": "primary", "icon": ":material/play_arrow:"}
    prompts: list[PromptInput] | None
    if source == "One prompt":
        with st.form("forecast", border=False), st.container(horizontal=True, vertical_alignment="center"):
            prompts = [st.text_area("Prompt", height=68, label_visibility="collapsed", **kept("fc_prompt"))]
            pressed = st.form_submit_button(**run, disabled=not ready)
    else:
        prompts = prompt_set_input("fc_set")
        pressed = st.button(**run, disabled=not (ready and prompts))
    if pressed and prompts:
        options = {"max_tokens": state.fc_cap, "top_p": state.fc_top_p, "seed": state.fc_seed, "stop": stop}
        start_run(
            RUN,
            [
                _fresh(name, heat, prompts, state.fc_samples, options)
                for name, heat in product(state.fc_models, state.fc_temperatures)
            ],
        )


def grow(run: SurveyRun, samples: int | None = None, max_tokens: int | None = None) -> None:
    """Keep every sample so far, and add more of them or let the cut ones run longer."""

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
    survey = Survey(f"{short_name(name)}, temperature {temperature:g}", prompts)

    def run(model: Any, job: Any) -> None:
        model.sample(survey, samples, temperature=temperature, progress=job.report, **options)

    return ModelChoice(name), survey, run
