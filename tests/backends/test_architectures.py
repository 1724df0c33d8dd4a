"""Tiny random models of many shapes, against `generate()`."""

import pytest
import torch

import inspector
from inspector.backends.local.speedups import chunked_prefill, matmul_kernels, packed_weights
from tests.helpers import generated_ids, ids_of, reference_model, save_tiny_model

pytestmark = pytest.mark.slow

GROUPED = {"num_key_value_heads": 2, "head_dim": 16}
SEQ2SEQ = {"decoder_start_token_id": 0, "tie_word_embeddings": False}
BART = {
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "init_std": 0.4,
}
ARCHITECTURES = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "gemma3_text": GROUPED | {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]},
    "phi3": {"num_key_value_heads": 2},
    "mistral": GROUPED | {"sliding_window": 12},
    "mixtral": GROUPED | {"num_local_experts": 4},
    "gpt_neox": {},
    "gpt2": {},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 64, "init_std": 0.4},
    "bloom": {},
    "falcon": {},
    "mamba": {"state_size": 8, "tie_word_embeddings": False},
    "lfm2": {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]},
    "bart": SEQ2SEQ | BART | {"forced_bos_token_id": 1},
    "t5": SEQ2SEQ | {"d_ff": 64, "d_kv": 16, "num_decoder_layers": 2, "initializer_factor": 3.0},
}
PROMPTS = ["a", "ab cd. ef ab cd. é a b c d e f", "fed cab"]


CHUNKABLE = {"llama", "qwen3", "gemma3_text", "phi3", "mistral", "gpt_neox", "gpt2", "opt", "t5", "bart"}
WAYS = [
    "no speedups",
    "unpacked",
    "onednn_blocked",
    "per_thread_slices",
    "fbgemm_float16",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture(scope="module", params=WAYS)
def way(request):
    """Models this small gain nothing from packing, so it is forced."""
    with pytest.MonkeyPatch.context() as patch:
        kernel = (
            vars(matmul_kernels).get(request.param) if "fbgemm" in torch.backends.quantized.supported_engines else None
        )
        patch.setattr(packed_weights, "_fastest", lambda offered, layers: kernel if kernel in offered else None)
        patch.setattr(packed_weights, "_SMALLEST_WEIGHT", 1)
        yield request.param


@pytest.fixture(scope="module", params=ARCHITECTURES)
def models(way, request, tmp_path_factory):
    name = request.param
    folder = save_tiny_model(tmp_path_factory.mktemp(name), name, **ARCHITECTURES[name])
    if way == "fbgemm_float16":
        reference_model(folder).bfloat16().save_pretrained(folder)
    model = inspector.load(folder, device="cuda" if way == "cuda" else "cpu", speedups=way != "no speedups")
    if name in CHUNKABLE:
        assert ("chunked prefill" in model.info.speedups) == (way != "no speedups")
    return model, reference_model(folder)


def test_tracing(models):
    model, reference = models
    for prompt in PROMPTS:
        trace = model.trace(prompt, max_tokens=24)
        assert ids_of(trace) == generated_ids(reference, trace.prompt.ids, 24)


def test_chunked_prefill(models, monkeypatch):
    model, reference = models
    monkeypatch.setattr(chunked_prefill, "_CHUNK_TOKENS", 7)
    (batched,) = inspector.compare([model], PROMPTS, max_tokens=8)
    for trace in (model.trace(PROMPTS[1], max_tokens=8), *batched.traces.values()):
        assert ids_of(trace) == generated_ids(reference, trace.prompt.ids, 8)


def test_extending(models):
    model, _ = models
    options = {"temperature": 1, "seed": 0, "stop_tokens": []}
    short = model.trace(PROMPTS[2], max_tokens=9, **options)
    assert ids_of(model.extend(short, max_tokens=24)) == ids_of(model.trace(PROMPTS[2], max_tokens=24, **options))


def test_branching(models):
    model, reference = models
    trace = model.trace(PROMPTS[0], max_tokens=24, stop_tokens=[])
    for step in (18, 3):
        branch = model.branch(trace, step, 260)
        start, prompt, settings = [*ids_of(trace)[:step], 260], trace.prompt.ids, {"eos_token_id": None}
        if trace.model.encoder_decoder:
            settings["decoder_input_ids"] = torch.tensor([[0, *start]])
            assert ids_of(branch) == generated_ids(reference, prompt, 23 - step, **settings)
        else:
            assert ids_of(branch) == start + generated_ids(reference, prompt + start, 23 - step, **settings)


def test_batching(models):
    model, _ = models
    prompts = [*PROMPTS, PROMPTS[0], "b"]
    rows = [model.start(prompt, max_tokens=6 + 5 * n, repetition_penalty=1.2) for n, prompt in enumerate(prompts)]
    for _ in model.backend.generate(rows):
        pass
    alone = [model.trace(prompt, max_tokens=6 + 5 * n, repetition_penalty=1.2) for n, prompt in enumerate(prompts)]
    assert [row.ids for row in rows] == list(map(ids_of, alone))
