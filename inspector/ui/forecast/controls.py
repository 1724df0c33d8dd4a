"""The Forecast page's widgets."""

import streamlit as st

from inspector.trace.batch import MOST_SAMPLES
from inspector.trace.settings import MOST_TOKENS
from inspector.ui.forecast import form
from inspector.ui.pickers import (
    PENALTIES,
    eos_bias_input,
    kept,
    models_picker,
    prompt_and_run,
    sampling_input,
    stop_sequences_input,
)
from inspector.ui.prompt_set_input import PromptSet, prompt_set_input

PROMPT_SET_KEY = "fc_set"
_TEMPERATURES = [n / 10 for n in range(21)]


def settings() -> None:
    models_picker("fc_models", "Models", form.MOST_SERIES)
    temperatures = sorted({*_TEMPERATURES, *st.session_state.fc_temperatures})
    st.multiselect(
        "Temperatures", temperatures, max_selections=form.MOST_SERIES, select_all=False, **kept("fc_temperatures")
    )
    st.number_input("Maximum tokens per sample", 1, MOST_TOKENS, step=32, **kept("fc_cap"))
    samples, top_p, seed = st.columns(3)
    samples.number_input("Samples", 1, MOST_SAMPLES, step=32, **kept("fc_samples"))
    for column, name in ((top_p, "top_p"), (seed, "seed")):
        with column:
            sampling_input(name, f"fc_{name}")
    stop_sequences_input("fc_stop")
    with st.expander("Bias and penalties"):
        eos_bias_input("fc_eos_bias")
        for name in PENALTIES:
            sampling_input(name, f"fc_{name}")


def prompts_and_run() -> tuple[PromptSet, bool]:
    """The chosen set, and whether Run was pressed."""
    source = st.segmented_control(
        "Sample", form.SOURCES, required=True, label_visibility="collapsed", **kept("fc_source")
    )
    is_ready = bool(st.session_state.fc_models and st.session_state.fc_temperatures)
    if source == form.ONE_PROMPT:
        return PromptSet(), prompt_and_run({"Prompt": "fc_prompt"}, disabled=not is_ready)
    chosen = prompt_set_input(PROMPT_SET_KEY)
    return chosen, st.button(
        "Run", type="primary", icon=":material/play_arrow:", disabled=not (is_ready and chosen.prompts)
    )
