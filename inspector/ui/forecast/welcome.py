"""What the Forecast page shows before a run."""

import streamlit as st

from inspector.tutorial.small_models import INSTRUCT
from inspector.ui.examples import Example, example_cards
from inspector.ui.forecast import form, runs
from inspector.ui.prompt_set_input import PromptSet

EXAMPLES = (
    Example(
        "A short question",
        "One question, asked many times. See how many answers a limit of 20 cuts.",
        {"models": [INSTRUCT], "prompt": "What is the capital of France?", "temperatures": [0.3], "limit": 20},
    ),
    Example(
        "Two temperatures",
        "A greeting at 0.3 and at 1.0, on one chart. See whether one limit suits both.",
        {"models": [INSTRUCT], "temperatures": [0.3, 1.0], "samples": 32},
    ),
    Example(
        "Mixed prompts",
        "Facts, lists, code and stories together. See what can be said when some answers outlast the samples.",
        {"models": [INSTRUCT], "source": form.PROMPT_SET, "samples": 32},
    ),
)


def welcome() -> None:
    st.write(
        "Press **Run** to sample many answers. You get a curve of their lengths, the share that your limit would cut, "
        "and the limit that lets nearly all of them finish. Add models or temperatures to overlay them."
    )
    example_cards(EXAMPLES, form.link(), lambda: runs.start(PromptSet()))
