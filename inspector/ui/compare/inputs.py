"""Who is compared, under which settings, and starting the run."""

from collections import Counter
from typing import Any, NamedTuple

import streamlit as st

from inspector.trace.batch import Survey
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import Brakes
from inspector.trace.trace import PromptInput
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT
from inspector.ui import links
from inspector.ui.batch_jobs import Task, start_run
from inspector.ui.pickers import (
    FORMATS,
    SAMPLING_SETTINGS,
    STOP_SETTING,
    kept,
    limit_setting,
    max_tokens_input,
    model_picker,
    offered,
    sampling_input,
    stop_sequences_input,
)

MODES = ONE_PROMPT, ANSWER, PROMPT_SET = ("One prompt", "A finished answer", "A prompt set")
HINTS = {
    ONE_PROMPT: "Press **Run** to see where each model's output ends under the same brakes.",
    ANSWER: "Press **Run** to see whether each model would stop where this answer does. A good fine-tune would.",
    PROMPT_SET: "Press **Run** to see how often each model stops, loops or says nothing.",
}
_FEWEST, _MOST = 2, 4
_SETTINGS = {name: SAMPLING_SETTINGS[name] for name in ("temperature", "top_p", "repetition_penalty", "min_tokens")}
_SETTINGS |= {"seed": SAMPLING_SETTINGS["seed"]._replace(default=0), "format": links.one_of(FORMATS)}


class Entrant(NamedTuple):
    label: str
    choice: ModelChoice
    options: dict[str, Any]


def link() -> links.Link:
    models = offered(INSTRUCT, BASE, GPT2)
    settings = {
        "mode": links.one_of(MODES),
        "count": links.within(max(_FEWEST, len(models)), _FEWEST, _MOST),
        "prompt": links.Setting("What is the capital of France?"),
        "answer": links.Setting("The capital of France is Paris."),
        "stop": STOP_SETTING,
        "limit": limit_setting(64),
        "unit_generated": links.one_of(("token", "character")),
        "unit_scored": links.one_of(("character", "token")),
    }
    for slot in range(_MOST):
        settings[f"model_{slot}"] = links.model(models[slot % len(models)])
        settings |= {f"{name}_{slot}": setting for name, setting in _SETTINGS.items()}
    return links.Link("cmp_", settings)


def model_inputs() -> None:
    state = st.session_state
    with st.container(gap="xsmall"):
        for slot in range(state.cmp_count):
            with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xxsmall"):
                model_picker(f"cmp_model_{slot}", f"Model {slot + 1}")
                with st.popover("", icon=":material/tune:", help=f"Settings of model {slot + 1}", type="tertiary"):
                    _settings(slot)
        with st.container(horizontal=True):
            more, fewer = {"cmp_count": state.cmp_count + 1}, {"cmp_count": state.cmp_count - 1}
            st.button("Add a model", on_click=state.update, args=(more,), disabled=state.cmp_count >= _MOST)
            st.button("Remove", on_click=state.update, args=(fewer,), disabled=state.cmp_count <= _FEWEST)


def _entrants() -> list[Entrant]:
    chosen = [_entrant(slot) for slot in range(st.session_state.cmp_count)]
    labels = Counter(entrant.label for entrant in chosen)
    return [it._replace(label=f"{it.label} ({n})") if labels[it.label] > 1 else it for n, it in enumerate(chosen, 1)]


def brakes() -> Brakes:
    stop, limit = stop_sequences_input("cmp_stop"), max_tokens_input("cmp_limit")
    st.caption("Each model keeps its own template and stop tokens.")
    return Brakes(stop=tuple(stop), max_tokens=limit)


def one_prompt(with_answer: bool) -> tuple[list[PromptInput], str | None, bool]:
    """The prompt, the answer to score, and whether Run was pressed."""
    with st.form("compare", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        prompt = st.text_area("Prompt", height=68, **kept("cmp_prompt"))
        answer = st.text_area("Finished answer", height=68, **kept("cmp_answer")) if with_answer else None
        return [prompt], answer, st.form_submit_button("Run", type="primary", icon=":material/play_arrow:")


def start(mode: str, prompts: list[PromptInput], answer: str | None, max_tokens: int) -> None:
    """Stop sequences are left to the replay, so that any of them can be added or removed afterwards."""

    def task(entrant: Entrant) -> Task:
        survey, options = Survey(entrant.label, prompts), entrant.options | {"max_tokens": max_tokens}
        return (
            entrant.choice,
            survey,
            lambda model, job: model.survey(survey, answer=answer, progress=job.report, **options),
        )

    start_run(f"cmp_run_{mode}", [task(entrant) for entrant in _entrants()])


def _settings(slot: int) -> None:
    st.segmented_control("Prompt format", list(FORMATS), required=True, **kept(f"cmp_format_{slot}"))
    for name in [name for name in _SETTINGS if name in SAMPLING_SETTINGS]:
        sampling_input(name, f"cmp_{name}_{slot}")


def _entrant(slot: int) -> Entrant:
    choice = ModelChoice.parse(st.session_state[f"cmp_model_{slot}"])
    options = {setting: st.session_state[f"cmp_{setting}_{slot}"] for setting in _SETTINGS}
    changes = [
        f"{setting} {value:g}" if setting != "format" else value.lower()
        for setting, value in options.items()
        if value not in (None, _SETTINGS[setting].default)
    ]
    options["chat"] = FORMATS[options.pop("format")]
    return Entrant(", ".join([choice.label, *changes]), choice, options)
