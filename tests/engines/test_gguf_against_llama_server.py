"""A GGUF file run here, against the same file in a real llama-server."""

import math
import random

import pytest

import inspector
from inspector.storage.model_files import locate
from inspector.tokenizing.gguf_notes import CHECKED_ARCHITECTURES
from inspector.tokenizing.gguf_pre_tokenizers import PRE_TOKENIZERS
from inspector.tokenizing.vocabulary import Vocabulary
from tests.engines.llama_server import complete, find_llama_server, post, serving_gguf, write_gguf
from tests.engines.tiny_gguf import EXPERTS, FEED_FORWARD, TEMPLATE, random_text, write_tiny
from tests.helpers import INSTRUCT, ids_of

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_llama_server(), reason="llama-server is not on PATH")]

WIDE_HEADS = {"attention__key_length": 32, "attention__value_length": 32}
SCALED = {"rope__scaling__factor": 4.0, "rope__scaling__original_context_length": 128}
GEMMA = WIDE_HEADS | {"attention__sliding_window": 8}
FACTORS = [1, 1, 1.5, 2, 4, 8, 8, 8]
SHAPES = {
    "llama": {"rope__freq_base": 500.0},
    "llama with RoPE factors": {"tensors": {"rope_freqs.weight": FACTORS}},
    "qwen2": {"rope__scaling__type": "yarn", **SCALED},
    "qwen3": WIDE_HEADS,
    "qwen3moe": WIDE_HEADS
    | {"expert_count": EXPERTS, "expert_used_count": 2, "expert_feed_forward_length": FEED_FORWARD},
    "gemma2": GEMMA | {"attn_logit_softcapping": 5.0, "final_logit_softcapping": 3.0},
    "gemma3": GEMMA | {"rope__freq_base": 1e6, "rope__scaling__type": "linear", "rope__scaling__factor": 8.0},
    "phi3": {
        "rope__scaling__original_context_length": 128,
        "rope__scaling__attn_factor": 1.2,
        "rope__dimension_count": 12,
        "tensors": {"rope_factors_long.weight": FACTORS[:6], "rope_factors_short.weight": [1] * 6},
    },
    "gpt2": {},
    "lfm2": {"attention__head_count_kv": [0, 2] * 3, "shortconv__l_cache": 3, "rope__freq_base": 1e6},
}
# One of each family that the llama-server of the test suite knows.
PRE_TOKENIZER_NAMES = [
    "default",
    "falcon",
    "gpt-2",
    "smollm",
    "llama-bpe",
    "dbrx",
    "qwen2",
    "deepseek-coder",
    "deepseek-v3",
]


def test_every_checked_architecture_is_checked_here():
    assert {name.split()[0] for name in SHAPES} == set(CHECKED_ARCHITECTURES)


@pytest.mark.parametrize("shape", SHAPES)
def test_probabilities_equal_llama_servers(tmp_path, shape):
    path = write_tiny(tmp_path / "tiny.gguf", shape.split()[0], **SHAPES[shape])
    trace = inspector.load(path, device="cpu").trace("Hello world, it's 1234567 naïve 你好. " * 3, max_tokens=8)
    with serving_gguf(path) as url:
        # It reports the scores before the bias, and none at all if it picks part of a character.
        served = complete(url, prompt=trace.prompt.ids, n_predict=1, temperature=0, n_probs=1, logit_bias=[["a", 100]])
    best = served["completion_probabilities"][0]["top_logprobs"][0]
    assert trace.steps[0].token_id == best["id"]
    assert trace.steps[0].probability == pytest.approx(math.exp(best["logprob"]), rel=0.005)


@pytest.mark.parametrize("pre", PRE_TOKENIZER_NAMES)
def test_ids_equal_llama_servers(tmp_path, pre):
    assert pre in PRE_TOKENIZERS
    path = write_tiny(tmp_path / "tiny.gguf", changes={"tokenizer.ggml.pre": pre})
    vocabulary, source = Vocabulary.load(locate(path)), random.Random(1)
    with serving_gguf(path) as url:
        for text in (random_text(source) for _ in range(150)):
            assert vocabulary.encode(text, True) == post(url + "/tokenize", content=text, add_special=True)["tokens"], (
                text
            )


@pytest.mark.parametrize("template", [TEMPLATE, "{{ bos_token }}" + TEMPLATE, None], ids=["plain", "with BOS", "none"])
def test_a_chat_has_llama_servers_ids(tmp_path, template):
    changes = {"tokenizer.chat_template": template, "tokenizer.ggml.add_bos_token": True}
    path = write_tiny(tmp_path / "tiny.gguf", changes=changes)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "1234  你好 🦙\n"}]
    trace = inspector.load(path, device="cpu", speedups=False).trace(chat, max_tokens=1)
    with serving_gguf(path, "--jinja") as url:
        text = post(url + "/apply-template", messages=chat)["prompt"]
        assert trace.prompt.ids == post(url + "/tokenize", content=text, add_special=True)["tokens"]


def test_a_float32_file_generates_llama_servers_tokens(tmp_path, llama_server):
    path = write_gguf(INSTRUCT, tmp_path / "model.gguf")
    model = inspector.load(path, device="cpu")
    path.unlink()
    for prompt in ("Say hello.", "Count from 1 to 12.", "Translate 你好 🙂"):
        trace = model.trace(prompt, max_tokens=40)
        text = post(llama_server + "/apply-template", messages=[{"role": "user", "content": prompt}])["prompt"]
        served = complete(llama_server, prompt=text, n_predict=40, temperature=0, return_tokens=True)
        assert (len(trace.prompt.ids), ids_of(trace)) == (served["tokens_evaluated"], served["tokens"])
