"""Each suggestion is checked by running the model with it, against a pattern that the choice never saw."""

import json
import re

import pytest

import inspector
from tests.suggest import prompt_sets

pytestmark = pytest.mark.slow
BASE = "HuggingFaceTB/SmolLM2-135M"


@pytest.mark.parametrize(
    ("name", "prompts", "options", "guess", "is_whole"),
    [
        (BASE, prompt_sets.FEW_SHOT, {}, "\n", lambda text: re.fullmatch(r".+\nExample: .+\s*", text)),
        (BASE, prompt_sets.REACT, {}, "\n", lambda text: re.fullmatch(r".+\nAction: \w+\[.+\]\s*", text)),
        (BASE, prompt_sets.JSON, {"expect_json": True}, "}", lambda text: "city" in json.loads(text)),
        ("openai-community/gpt2", prompt_sets.REACT, {"must_match": r"Action: \w+\[.+\]"}, "\n", lambda it: "]" in it),
    ],
    ids=["few-shot", "ReAct", "JSON", "ReAct on GPT-2"],
)
def test_the_suggestion_damages_nothing_where_the_obvious_guess_does(name, prompts, options, guess, is_whole):
    model = inspector.load(name)
    result = inspector.suggest(model, prompts, max_tokens=48, **options)
    best, guessed = result.suggestions[0], next(it for it in result.guesses if it.stop == (guess,))
    assert (best.damaged, guessed.damaged) == (0, guessed.answers) and best.share_saved > 0.4
    live = inspector.compare([model], prompts[::3], stop=best.stop, max_tokens=best.max_tokens)
    assert all(is_whole(trace.ending.text) for trace in live[0].traces.values())


def test_an_unheeded_turn_end_is_offered_as_a_stop_token():
    prompts = [f"What is {n} plus one? Answer in one word." for n in range(8)]
    result = inspector.suggest(f"{BASE}-Instruct", prompts, max_tokens=48, stop_tokens=["<|endoftext|>"])
    best = result.suggestions[0]
    assert (best.stop, best.stop_tokens, best.damaged) == ((), ("<|im_end|>",), 0)
    assert "eos_token_id=[0, 2]" in best.settings["transformers"].code
