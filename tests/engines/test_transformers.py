import json
import random
from collections import Counter

import pytest
import torch
from transformers import AutoTokenizer

import inspector
from tests.engines.cases import random_brakes
from tests.helpers import INSTRUCT, generated_ids, reference_model, save_tiny_model, sentencepiece_tokenizer

PROMPTS = ["ab cd.", "a b\n", "fed é", "終 a", "cab. ", "d"]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["byte-level", "byte fallback"])
def test_the_profile_agrees_with_generate(family, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT) if family == "byte-level" else sentencepiece_tokenizer()
    folder = save_tiny_model(tmp_path, tokenizer=tokenizer)
    if family == "byte fallback":  # random bytes are seldom text, so only those of é are left
        unwanted = [3 + byte for byte in range(0x80, 0x100) if byte not in "é".encode()]
        (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": unwanted}))
    model, reference, rng, seen = inspector.load(folder), reference_model(folder), random.Random(0), Counter()
    traces = [model.trace(prompt, chat=False, max_tokens=16, stop_tokens=[]) for prompt in PROMPTS]
    for _ in range(130):
        trace = rng.choice(traces)
        brakes = random_brakes(rng, trace) | {"stop_tokens": [rng.choice(trace.steps[8:]).token_id]}
        settings = {"stop_strings": brakes["stop"], "tokenizer": tokenizer, "eos_token_id": brakes["stop_tokens"]}
        ids = generated_ids(reference, trace.prompt.ids, brakes["max_tokens"], **settings)
        # Decoded behind a plain token, because SentencePiece drops a space at the very start.
        text = tokenizer.decode(tokenizer.encode("a") + ids, skip_special_tokens=True)[1:]
        ending = trace.replay(**brakes, engine="transformers")
        assert (ending.tokens, ending.text) == (len(ids), text), brakes
        seen[ending.reason] += 1
        seen["from the prompt"] += ending.tokens < trace.replay(**brakes).tokens
    assert min(seen[kind] for kind in ("stop_token", "stop_sequence", "max_tokens", "from the prompt")) >= 5, seen


@pytest.mark.parametrize(
    "options",
    [
        {"stop_tokens": []},
        {"stop": ["c", "\n'"], "min_tokens": 3, "repetition_penalty": 2},
        {"temperature": 2, "top_k": 1},
    ],
)
def test_pasted_settings_reproduce_the_run(tiny, tiny_folder, options):
    trace = tiny.trace("ab", max_tokens=30, **options)
    inputs = {"input_ids": torch.tensor([trace.prompt.ids])}
    names = {"model": reference_model(tiny_folder), "tokenizer": sentencepiece_tokenizer(), "inputs": inputs}
    exec(inspector.settings_for(trace, "transformers").code, names)
    expected = [step.token_id for step in trace.steps[: trace.replay(engine="transformers").tokens]]
    assert names["output"][0, len(trace.prompt.ids) :].tolist() == expected
