"""The switch, and what the speedups must leave intact: hooks, and freeing a model."""

import gc
import weakref

import pytest
import torch
from torch import nn
from transformers.cache_utils import DynamicLayer

import inspector
from inspector.backends.local.speedups import chunked_prefill, matmul_kernels, packed_weights
from inspector.backends.local.speedups.packed_weights import PackedLinear
from tests.helpers import INSTRUCT, generated_ids, ids_of, reference_model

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
        assert not vars(ours).keys() & {"forward", "_compiled_call_impl", "weight", *ours._modules}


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


def test_a_pass_without_hooks_skips_torchs_search_for_them(packed, monkeypatch):
    searched, call = set(), nn.Module._call_impl

    def noting(module, *args, **kwargs):
        searched.add(module)
        return call(module, *args, **kwargs)

    monkeypatch.setattr(nn.Module, "_call_impl", noting)
    network = packed.backend.network
    packed.trace("ab", max_tokens=3)
    assert searched.isdisjoint(network.modules())
    network(torch.tensor([[1]]))
    assert network.lm_head in searched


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
