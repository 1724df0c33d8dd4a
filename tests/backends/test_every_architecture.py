"""Each architecture that transformers lists matches `generate()` or is refused in a sentence.

A sample runs by default. Set STOP_INSPECTOR_ALL_ARCHITECTURES=1 for all of them.
"""

import os
from contextlib import suppress
from unittest.mock import patch

import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.backends.local import local_backend
from tests.backends.tiny_architectures import ARCHITECTURES, CannotBuildError, save_tiny
from tests.helpers import ids_of

pytestmark = pytest.mark.slow

MATCHING = [
    "Gemma4ForConditionalGeneration",  # head sizes vary by layer
    "Gemma3ForConditionalGeneration",
    "Qwen3_5ForConditionalGeneration",  # linear attention, and positions in several dimensions
    "DeepseekV3ForCausalLM",  # latent attention and experts
    "GptOssForCausalLM",
    "GraniteMoeHybridForCausalLM",
    "BambaForCausalLM",  # overwrites logits_to_keep
    "FalconMambaForCausalLM",  # stepwise after its prefill
    "RwkvForCausalLM",
    "MiniMaxForCausalLM",  # unbatched
    "GitForCausalLM",
    "PaliGemmaForConditionalGeneration",  # stepwise
    "SwitchTransformersForConditionalGeneration",  # its encoder returns more than hidden states
    "T5GemmaForConditionalGeneration",
    "VoxtralForConditionalGeneration",  # listed as seq2seq, with no encoder of text
]
PROMPTS = ["ab cd. ef ab cd. é a b c d e f", "fed cab", "a"]
TOKENS = 12


def check_matches(folder, reference):
    """Alone, extended, scored and in a padded batch, with and without speedups."""
    models = [inspector.load(folder, device="cpu", speedups=speedups) for speedups in (False, True)]
    expected = [generated(reference, models[0].start(prompt).start.prompt.ids) for prompt in PROMPTS]
    ids, logprobs = expected[0]
    for model in models:
        short = model.trace(PROMPTS[0], max_tokens=5, stop_tokens=[])
        extended = model.extend(short, max_tokens=TOKENS)
        assert (ids_of(short), ids_of(extended)) == (ids[:5], ids), "alone"
        # A random model may repeat one token whatever it is fed, so equal tokens alone prove little.
        assert [step.logprob for step in extended.steps] == logprobs, "extended"

        scored = model.start(PROMPTS[0], max_tokens=TOKENS, stop_tokens=[])
        with patch.object(local_backend, "_SCORED_PER_PASS", 7):
            model.backend.score(scored, ids)
        assert [step.logprob for step in scored.steps] == logprobs, "scored"

        rows = [model.start(prompt, max_tokens=TOKENS - 2 * n, stop_tokens=[]) for n, prompt in enumerate(PROMPTS * 2)]
        for _ in model.backend.generate(rows):
            pass
        assert [row.ids for row in rows] == [it[: TOKENS - 2 * n] for n, (it, _) in enumerate(expected * 2)], "batched"


def generated(reference, prompt_ids):
    """The tokens that `generate()` gives, and their log-probabilities."""
    inputs = torch.tensor([prompt_ids])
    settings = {"do_sample": False, "eos_token_id": None, "output_logits": True, "return_dict_in_generate": True}
    output = reference.generate(inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=TOKENS, **settings)
    logprobs = [float(logits.log_softmax(-1).max()) for logits in output.logits]
    return output.sequences[0, -TOKENS:].tolist(), pytest.approx(logprobs, abs=2e-3)


def check_architecture(name, folder):
    try:
        reference = save_tiny(name, folder)
    except CannotBuildError:
        # Some are saved, but `generate()` wants an image too. They must still give no traceback.
        with suppress(InspectorError):
            inspector.load(folder, device="cpu").trace(PROMPTS[0], max_tokens=2)
        raise
    check_matches(folder, reference)


@pytest.mark.parametrize("name", MATCHING)
def test_the_sample_matches_generate(name, tmp_path):
    check_matches(tmp_path, save_tiny(name, tmp_path))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("XLNetLMHeadModel", "do not use transformers' KV cache"), ("MllamaForCausalLM", "cannot generate")],
)
def test_the_sample_is_refused(name, cause, tmp_path):
    with pytest.raises(InspectorError, match=cause):
        check_architecture(name, tmp_path)


@pytest.mark.parametrize("name", ARCHITECTURES if os.environ.get("STOP_INSPECTOR_ALL_ARCHITECTURES") else [])
def test_every_architecture_matches_generate_or_is_refused(name, tmp_path):
    try:
        check_architecture(name, tmp_path)
    except CannotBuildError as error:
        pytest.skip(f"cannot be built tiny: {error}")
    except InspectorError as error:
        pytest.xfail(f"refused: {error}")
