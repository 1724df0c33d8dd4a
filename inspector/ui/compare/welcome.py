"""What the Compare page shows before a run."""

import streamlit as st

from inspector.tutorial.small_models import BASE, INSTRUCT
from inspector.ui.compare import form, runs
from inspector.ui.examples import Example, example_cards
from inspector.ui.prompt_set_input import PromptSet

_HINTS = {
    form.ONE_PROMPT: "Press **Run** to see where each model's output ends, token by token, and how close it came "
    "to ending before that.",
    form.ANSWER: "Press **Run** to see whether each model would stop where this answer does. A good fine-tune would.",
    form.PROMPT_SET: "Press **Run** to see how often each model stops, loops or says nothing. Mark a **Baseline** at "
    "the left to learn whether the others stop worse than it does.",
}
_TUNED_AND_BASE = {"count": 2, "model_0": INSTRUCT, "model_1": BASE}
EXAMPLES = (
    Example(
        "A chat model and its base",
        "One question, before and after instruction tuning. See which of the two ends its answer.",
        _TUNED_AND_BASE,
    ),
    Example(
        "With and without a bias",
        "One model twice. The second has `eos_bias` added to its stop tokens' scores.",
        {"count": 2, "model_0": INSTRUCT, "model_1": INSTRUCT, "eos_bias_1": 5.0, "prompt": "Say hello."},
    ),
    Example(
        "A release gate",
        "The built-in prompts, with the chat model as the baseline. Does its base model stop worse?",
        _TUNED_AND_BASE | {"mode": form.PROMPT_SET, "baseline": 1},
    ),
)


def welcome(mode: str) -> None:
    st.write(_HINTS[mode])
    example_cards(EXAMPLES, form.link(), lambda: runs.start(PromptSet()))
