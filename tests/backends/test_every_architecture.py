"""Each architecture that transformers lists matches `generate()` or is refused in a sentence.

A sample runs by default. Set STOP_INSPECTOR_ALL_ARCHITECTURES=1 for all of them.
"""

import os

import pytest
import torch

import inspector
from inspector import InspectorError
from tests.backends.tiny_architectures import ARCHITECTURES, CannotBuildError, save_tiny
from tests.helpers import generated_ids, ids_of

pytestmark = pytest.mark.slow

MATCHING = [
    "Gemma4ForCausalLM",
]
PROMPTS = ["ab cd. ef ab cd. é a b c d e f", "fed cab", "a"]
TOKENS = 12


def check_matches(folder, reference):
    """Alone, in a padded batch and extended, with and without speedups."""
    expected = {}
    for speedups in (False, True):
        model = inspector.load(folder, device="cpu", speedups=speedups)
        rows = [model.start(prompt, max_tokens=TOKENS - 2 * n, stop_tokens=[]) for n, prompt in enumerate(PROMPTS * 2)]
        for prompt, row in zip(PROMPTS, rows, strict=False):
            if prompt not in expected:
                expected[prompt] = generated_ids(reference, row.start.prompt.ids, TOKENS, eos_token_id=None)
        short = model.trace(PROMPTS[0], max_tokens=5, stop_tokens=[])
        assert ids_of(short) == expected[PROMPTS[0]][:5], f"alone, {speedups=}"
        check_scores(short, reference)
        assert ids_of(model.extend(short, max_tokens=TOKENS)) == expected[PROMPTS[0]], f"extended, {speedups=}"
        for _ in model.backend.generate(rows):
            pass
        wanted = [expected[prompt][: TOKENS - 2 * n] for n, prompt in enumerate(PROMPTS * 2)]
        assert [row.ids for row in rows] == wanted, f"batched, {speedups=}"


def check_scores(trace, reference):
    """A random model may repeat one token whatever it is fed, so equal tokens alone prove little."""
    inputs = torch.tensor([trace.prompt.ids])
    settings = {"do_sample": False, "eos_token_id": None, "output_logits": True, "return_dict_in_generate": True}
    output = reference.generate(
        inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=len(trace.steps), **settings
    )
    expected = [float(logits.log_softmax(-1).max()) for logits in output.logits]
    assert [step.logprob for step in trace.steps] == pytest.approx(expected, abs=2e-3), "scores"


@pytest.mark.parametrize("name", MATCHING)
def test_the_sample_matches_generate(name, tmp_path):
    check_matches(tmp_path, save_tiny(name, tmp_path))


@pytest.mark.parametrize("name", ARCHITECTURES if os.environ.get("STOP_INSPECTOR_ALL_ARCHITECTURES") else [])
def test_every_architecture_matches_generate_or_is_refused(name, tmp_path):
    try:
        check_matches(tmp_path, save_tiny(name, tmp_path))
    except CannotBuildError as error:
        pytest.skip(f"cannot be built tiny: {error}")
    except InspectorError as error:
        pytest.xfail(f"refused: {error}")
