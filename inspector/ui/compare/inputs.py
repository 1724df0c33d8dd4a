"""Who is compared, under which settings, and starting the run."""

from collections import Counter
from typing import Any, NamedTuple

import streamlit as st

from inspector.analysis.survey import Survey
from inspector.core.model_info import ModelChoice
from inspector.core.settings import Brakes
from inspector.core.trace import PromptInput
from inspector.tokenizing.model_files import short_name
from inspector.ui.inspect.form import FORMATS
from inspector.ui.pickers import (
    SUGGESTED_MODELS,
    kept,
    max_tokens_input,
    model_picker,
    set_defaults,
    stop_sequences_input,
)
from inspector.ui.surveys import Task, start_run

MODES = ONE_PROMPT, ANSWER, PROMPT_SET = ("One prompt", "A finished answer", "A prompt set")
HINTS = {
    ONE_PROMPT: "Press **Run** to see where each model's output ends under the same brakes.",
    ANSWER: "Press **Run** to see whether each model would stop where this answer does. A good fine-tune would.",
    PROMPT_SET: "Press **Run** to see how often each model stops, loops or says nothing.",
}
_FEWEST, _MOST = 2, 4
_MODELS = (SUGGESTED_MODELS[0], SUGGESTED_MODELS[2], SUGGESTED_MODELS[3], SUGGESTED_MODELS[0])
_SETTINGS = {"temperature": 0.0, "top_p": 1.0, "repetition_penalty": 1.0, "min_tokens": 0, "seed": 0, "format": "Auto"}


class Entrant(NamedTuple):
    label: str
    choice: ModelChoice
    options: dict[str, Any]


def prepare() -> None:
    set_defaults({"cmp_count": 3, "cmp_stop": [], "cmp_limit": 64, "cmp_mode": ONE_PROMPT})
    set_defaults({"cmp_prompt": "What is the capital of France?", "cmp_answer": "The capital of France is Paris."})
    for slot, model in enumerate(_MODELS):
        set_defaults({f"cmp_model_{slot}": model} | {f"cmp_{name}_{slot}": value for name, value in _SETTINGS.items()})


def entrants() -> list[Entrant]:
    state, chosen = st.session_state, []
    with st.container(gap="xsmall"):
        for slot in range(state.cmp_count):
            with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xxsmall"):
                model_picker(f"cmp_model_{slot}", f"Model {slot + 1}")
                with st.popover("", icon=":material/tune:", help=f"Settings of model {slot + 1}", type="tertiary"):
                    chosen.append(_entrant(slot))
        with st.container(horizontal=True):
            more, fewer = {"cmp_count": state.cmp_count + 1}, {"cmp_count": state.cmp_count - 1}
            st.button("Add a model", on_click=state.update, args=(more,), disabled=state.cmp_count >= _MOST)
            st.button("Remove", on_click=state.update, args=(fewer,), disabled=state.cmp_count <= _FEWEST)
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


def start(mode: str, chosen: list[Entrant], prompts: list[PromptInput], answer: str | None, max_tokens: int) -> None:
    """Stop sequences are left to the replay, so that any of them can be added or removed afterwards."""

    def task(entrant: Entrant) -> Task:
        survey, options = Survey(entrant.label, prompts), entrant.options | {"max_tokens": max_tokens}
        return (
            entrant.choice,
            survey,
            lambda model, job: model.survey(survey, answer=answer, progress=job.report, **options),
        )

    start_run(f"cmp_run_{mode}", [task(entrant) for entrant in chosen])


def _entrant(slot: int) -> Entrant:
    st.segmented_control("Prompt format", list(FORMATS), required=True, **kept(f"cmp_format_{slot}"))
    st.number_input("temperature", 0.0, 100.0, step=0.1, **kept(f"cmp_temperature_{slot}"))
    st.number_input("top_p", 0.0, 1.0, step=0.05, **kept(f"cmp_top_p_{slot}"))
    st.number_input("repetition_penalty", 0.01, 100.0, step=0.05, **kept(f"cmp_repetition_penalty_{slot}"))
    st.number_input("min_tokens", 0, **kept(f"cmp_min_tokens_{slot}"))
    st.number_input("seed", 0, **kept(f"cmp_seed_{slot}"))
    name = st.session_state[f"cmp_model_{slot}"] or ""
    options = {setting: st.session_state[f"cmp_{setting}_{slot}"] for setting in _SETTINGS}
    changes = [
        f"{setting} {value:g}" if setting != "format" else value.lower()
        for setting, value in options.items()
        if value != _SETTINGS[setting]
    ]
    options["chat"] = FORMATS[options.pop("format")]
    return Entrant(", ".join([short_name(name), *changes]), ModelChoice(name), options)
