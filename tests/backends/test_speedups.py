"""The switch, and what the speedups must leave intact: hooks, and freeing a model."""

import gc
import weakref
from contextvars import copy_context
from functools import wraps

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from transformers import TopPLogitsWarper
from transformers.cache_utils import DynamicLayer

import inspector
from inspector.backends.local.speedups import chunked_prefill, matmul_kernels, packed_weights, prefix_cache
from inspector.backends.local.speedups.packed_weights import PackedLinear
from inspector.backends.local.speedups.top_p import top_p_on_cpu
from inspector.common.cache_scope import cache_scope
from tests.helpers import INSTRUCT, generated_ids, ids_of, reference_model, save_tiny_model

LOOPING = "ab cd. " * 6


@pytest.fixture
def packing_forced(monkeypatch):
    """A tiny model gains nothing from packing, so it would be left plain."""
    if not torch.backends.mkldnn.is_available():
        pytest.skip("no oneDNN")
    monkeypatch.setattr(packed_weights, "_fastest", lambda *_: matmul_kernels.onednn_blocked)
    monkeypatch.setattr(packed_weights, "_SMALLEST_WEIGHT", 1)


@pytest.fixture
def packed(packing_forced, tiny_folder):
    model = inspector.load(tiny_folder, device="cpu")
    assert isinstance(model.backend.network.model.layers[0].self_attn.k_proj, PackedLinear)
    return model


@pytest.fixture
def no_garbage_collection():
    gc.disable()
    yield
    gc.enable()


def test_with_the_switch_off_the_network_is_what_transformers_loads(packing_forced, tiny_folder):
    model, reference = inspector.load(tiny_folder, device="cpu", speedups=False), reference_model(tiny_folder)
    trace = model.trace(LOOPING, max_tokens=20)
    assert (trace.model.speedups, ids_of(trace)) == ((), generated_ids(reference, trace.prompt.ids, 20))
    for ours, theirs in zip(model.backend.network.model.modules(), reference.model.modules(), strict=True):
        assert type(ours) is type(theirs)
        assert not vars(ours).keys() & {"forward"}


def test_with_the_switch_off_each_run_is_one_prefill_and_then_one_pass_a_token(tiny_folder, monkeypatch):
    monkeypatch.setattr(chunked_prefill, "_CHUNK_TOKENS", 4)
    model, fed, cache_layers = inspector.load(tiny_folder, speedups=False), [], set()

    def note(module, args, kwargs, outputs):
        fed.append(kwargs["input_ids"].shape[1])
        cache_layers.update(map(type, outputs["cache"].layers))

    model.backend.network.register_forward_hook(note, with_kwargs=True)
    trace = model.trace(LOOPING, max_tokens=40, stop_tokens=[])
    model.extend(trace, max_tokens=42)
    prompt = len(trace.prompt.ids)
    assert (fed, cache_layers) == ([prompt, *[1] * 39, prompt + 40, 1], {DynamicLayer})


def test_a_trace_names_the_speedups_in_use(packed):
    names = set(packed.trace("ab", max_tokens=1).model.speedups)
    assert {"packed weights", "preallocated KV cache", "chunked prefill", "speculative decoding"} < names


def test_speedups_that_a_model_cannot_use_are_not_named(tiny_folder, monkeypatch):
    monkeypatch.setattr(packed_weights, "_fastest", lambda *_: None)
    names = set(inspector.load(tiny_folder, device="cpu", dtype="bfloat16").info.speedups)
    assert "fused layers" in names
    assert not names & {"packed weights", "chunked prefill", "speculative decoding"}


@pytest.mark.parametrize("register", [nn.Module.register_forward_hook, nn.Module.register_forward_pre_hook])
def test_a_hook_added_after_loading_fires_on_any_module(packed, register):
    packed.trace("ab", max_tokens=2)
    for name, module in packed.backend.network.named_modules():
        if not isinstance(module, nn.ModuleList):
            calls = []
            with register(module, lambda *_, calls=calls: calls.append(1)):
                packed.trace("ab", max_tokens=2, stop_tokens=[])
            assert len(calls) == 2, name


@pytest.mark.parametrize(
    "register", [nn.modules.module.register_module_forward_hook, nn.modules.module.register_module_forward_pre_hook]
)
def test_a_global_hook_sees_every_module(packed, register):
    seen = set()
    with register(lambda module, *_: seen.add(module)):
        packed.trace("ab", max_tokens=1)
    assert seen >= {module for module in packed.backend.network.modules() if not isinstance(module, nn.ModuleList)}


def test_a_hook_added_between_two_steps_fires_from_the_next(packed):
    recording, calls = packed.start("ab", max_tokens=3, stop_tokens=[]), []
    steps = packed.backend.generate([recording])
    next(steps)
    packed.backend.network.lm_head.register_forward_hook(lambda *_: calls.append(len(recording.steps)))
    list(steps)
    assert calls == [1, 2]


@pytest.mark.parametrize("hook", [lambda _, inputs: inputs[0] * -2, lambda _, inputs: inputs[0].mul_(-2)])
def test_a_hook_that_changes_a_packed_layers_input_acts_as_in_transformers(packed, tiny_folder, hook):
    reference, unhooked = reference_model(tiny_folder), packed.trace("ab", max_tokens=12)
    for network in (reference, packed.backend.network):
        network.model.layers[0].self_attn.k_proj.register_forward_pre_hook(hook)
    trace = packed.trace("ab", max_tokens=12)
    assert ids_of(trace) == generated_ids(reference, trace.prompt.ids, 12) != ids_of(unhooked)


def python_passes(monkeypatch, network):
    """The number of tokens in each pass that runs the model's Python."""
    passes, forward = [], type(network).forward

    @wraps(forward)
    def counted(self, **inputs):
        passes.append(inputs["input_ids"].shape[1])
        return forward(self, **inputs)

    monkeypatch.setattr(type(network), "forward", counted)
    return passes


@pytest.mark.parametrize("prompts", [["ab"], ["ab", "cd"], ["ab", "cd ab e", "f"]])
def test_a_captured_step_gives_the_plain_tokens_with_little_python(packed, tiny_folder, monkeypatch, prompts):
    options = {"max_tokens": 60, "stop_tokens": [], "temperature": 2.0, "seed": 1}
    expected = inspector.compare([inspector.load(tiny_folder, speedups=False)], prompts, **options)[0].traces
    passes = python_passes(monkeypatch, packed.backend.network)
    traces = inspector.compare([packed], prompts, **options)[0].traces
    assert list(map(ids_of, traces.values())) == list(map(ids_of, expected.values()))
    assert passes.count(1) <= 8


def test_a_capture_that_froze_a_length_is_dropped_before_it_is_used(tiny_folder, monkeypatch):
    model, plain = inspector.load(tiny_folder, device="cpu"), inspector.load(tiny_folder, speedups=False)
    forward = type(model.backend.network).forward

    @wraps(forward)
    def by_length(self, **inputs):
        outputs = forward(self, **inputs)
        outputs.logits = outputs.logits.roll(int(outputs.cache.get_seq_length()), -1)
        return outputs

    monkeypatch.setattr(type(model.backend.network), "forward", by_length)
    ours, theirs = (it.trace("ab", max_tokens=8, stop_tokens=[], temperature=9, seed=0) for it in (model, plain))
    assert ids_of(ours) == ids_of(theirs)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
        ("mistral", {"sliding_window": 16, "num_key_value_heads": 2}),
    ],
)
def test_a_step_that_depends_on_more_than_sizes_is_not_captured(tmp_path, model_type, settings):
    assert "captured step" not in inspector.load(save_tiny_model(tmp_path, model_type, **settings)).info.speedups


def test_a_prompt_is_read_from_where_it_is_new_and_scores_the_same(tiny_folder, monkeypatch):
    monkeypatch.setattr(prefix_cache, "BLOCK_TOKENS", 8)
    cold, warm = (inspector.load(tiny_folder, device="cpu") for _ in range(2))
    start = list(range(260, 270)) * 4
    warm.trace([*start, 7, 8, 9], max_tokens=3)
    expected = cold.trace([*start, 5], max_tokens=3)
    passes = python_passes(monkeypatch, warm.backend.network)
    assert warm.trace([*start, 5], max_tokens=3).steps == expected.steps
    assert max(passes, default=1) == 1
    assert warm.trace([9, *start[1:], 5], max_tokens=3).steps != expected.steps
    passes.clear()
    visitor = copy_context()
    visitor.run(cache_scope.set, "another visitor")
    assert visitor.run(warm.trace, [*start, 5], max_tokens=3).steps == expected.steps
    assert passes.count(8) == 5


def test_a_set_reads_its_shared_prefix_once(tiny_folder, monkeypatch):
    model, plain = inspector.load(tiny_folder, device="cpu"), inspector.load(tiny_folder, speedups=False)
    prompts = [[*range(260, 300), *range(3, 4 + n)] for n in range(4)]
    prompts = [[min(token, 270) for token in prompt] for prompt in prompts]
    options = {"max_tokens": 12, "repetition_penalty": 1.3}
    expected = [ids_of(plain.trace(prompt, **options)) for prompt in prompts]
    passes = python_passes(monkeypatch, model.backend.network)
    traces = inspector.compare([model], prompts, **options)[0].traces
    assert ([ids_of(traces[n]) for n in range(4)], passes[:2]) == (expected, [40, 4])


@given(st.integers(0, 99), st.sampled_from([0.0, 0.3, 0.9, 0.999]), st.sampled_from([0.01, 1, 30]), st.booleans())
def test_top_p_keeps_what_transformers_keeps(seed, top_p, scale, has_ties):
    logits = torch.randn(3, 500, generator=torch.Generator().manual_seed(seed))
    logits = (logits.round(decimals=1) if has_ties else logits) * scale
    logits[:, :5] = -torch.inf
    ours, theirs = top_p_on_cpu(top_p, logits), TopPLogitsWarper(top_p)(None, logits)
    assert torch.equal(ours.sort().values, theirs.sort().values)
    assert has_ties or torch.equal(ours, theirs)


def survivors(name):
    """What is still alive of a model that was used and then dropped."""
    model = inspector.load(name, device="cpu")
    trace = model.trace(LOOPING, max_tokens=8, stop_tokens=[])
    model.branch(trace, 2, 7)
    model.score("ab", "cd")
    network = model.backend.network
    parts = {name: weakref.ref(part) for name, part in (*network.named_modules(), *network.named_parameters())}
    del model, network
    return [name for name, part in parts.items() if part() is not None]


def test_a_dropped_packed_model_is_freed_at_once(packing_forced, tiny_folder, no_garbage_collection):
    assert survivors(tiny_folder) == []


def test_a_dropped_real_model_is_freed_at_once(no_garbage_collection):
    assert survivors(INSTRUCT) == []
