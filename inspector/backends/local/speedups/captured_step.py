"""The model's own one-token step, recorded by `torch.jit.trace` and replayed with no Python between its operations.

Python takes a third of a small model's step. Sizes stay variables in the recording, so one serves every length. It is
held against the plain step when it is made and each time the context doubles, and is dropped if they differ.
"""

import copy
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from inspector.backends.local.decoder import Decoder
from inspector.backends.local.speedups.packed_weights import packed_state
from inspector.backends.local.speedups.preallocated_cache import (
    PreallocatedLayer,
    attention_layers,
    cross_attention_layers,
    is_plain,
)

_TRACING = threading.Lock()  # the tracer keeps its table of modules in a global
_READS_VALUES = {"item", "tolist", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__", "__iter__"}
_FLOAT32_TOLERANCE = 1e-4


class _ValueReads(TorchFunctionMode):
    """Notes whether Python looks at a tensor's values. A recording would keep whichever way it then went."""

    happened = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.happened = self.happened or getattr(func, "__name__", "") in _READS_VALUES
        return func(*args, **kwargs or {})


def can_capture(network: Any) -> bool:
    """Not so with routed experts, RoPE that depends on the length, sliding windows or recurrent state."""
    trial = Decoder(network, [[0, 0]])
    trial.feed([[]])
    layers = attention_layers(trial.cache)
    if trial.device.type != "cpu" or not layers or not all(map(is_plain, layers)):
        return False
    with _ValueReads() as reads:
        trial.feed([[0]])
    return not reads.happened


@dataclass
class _Recording:
    replay: Callable[..., Tensor] | None
    """None once it has failed."""
    checked_length: int = 0
    checked_rows: int = 0


class CapturedSteps:
    """A recording for each kind of step: one row or several, with padding or without."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._modules = [vars(module) for module in network.modules()]
        self._recordings: dict[tuple[object, ...], _Recording] = {}

    def logits(self, inputs: dict[str, Any], plain: Callable[[], Tensor]) -> Tensor:
        """Of a step that adds one token to each row's preallocated cache. `plain` makes the same step in Python."""
        tensors = {name: it for name, it in inputs.items() if isinstance(it, Tensor)}
        layers = attention_layers(inputs["cache"])
        rows, length = len(layers[0].keys), layers[0].get_seq_length()
        kind = rows == 1, *tensors
        if self._is_hooked() or ((known := self._recordings.get(kind)) and not known.replay):
            return plain()
        arguments = _arguments(inputs, tensors)
        recording = known or self._recordings.setdefault(kind, _Recording(self._capture(inputs, tensors, arguments)))
        logits = None
        if recording.replay:
            # Optimising takes seconds, and gains nothing.
            with suppress(RuntimeError), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                logits = recording.replay(*arguments)
        is_checked = length < 2 * recording.checked_length and rows >= recording.checked_rows / 2
        if logits is not None and is_checked:
            for layer in layers:
                layer.lengthen(1)
            return logits
        expected = plain()
        if logits is None or not _agree(logits, expected, self._network.dtype):
            recording.replay = None
            return expected
        if known:  # on the step that it was recorded from, even a size that was frozen is right
            recording.checked_length, recording.checked_rows = max(length, recording.checked_length), rows
        return logits

    def _is_hooked(self) -> bool:
        """Hooks are Python, so a recording would silence them."""
        return bool(nn.modules.module._has_any_global_hook()) or any(
            module["_forward_hooks"] or module["_forward_pre_hooks"] for module in self._modules
        )

    def _capture(self, inputs: dict[str, Any], tensors: dict[str, Tensor], arguments: tuple[Any, ...]) -> Any:
        step = _Step(self._network, inputs, list(tensors))
        try:
            with _TRACING, warnings.catch_warnings(action="ignore"):  # about sizes, and that tracing is deprecated
                traced = torch.jit.trace(step, arguments, check_trace=False)
        except Exception:  # each architecture has its own way of not being traceable
            return None
        finally:
            vars(step).clear()
        # The Python wrappers refer to themselves, and would keep the weights until the next garbage collection.
        module = traced._c
        for wrapper in (traced._actual_script_module, traced):
            vars(wrapper).clear()
        return lambda *arguments: module.forward(*arguments)


def _arguments(inputs: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[list[Tensor], ...]:
    """The step's tensors, the cache with room for one more token, and what an encoder left."""
    cache = inputs["cache"]
    own = [states for layer in attention_layers(cache) for states in layer.with_room(1)]
    crossed = [states for layer in cross_attention_layers(cache) for states in (layer.keys, layer.values)]
    encoded = [inputs["encoder_outputs"][0]] if "encoder_outputs" in inputs else []
    return [*tensors.values(), *encoded], [*own, *crossed]


def _agree(logits: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """In 16 bits, any other rounding could change a token."""
    tolerance = _FLOAT32_TOLERANCE * expected.norm() if dtype is torch.float32 else 0
    return logits.shape == expected.shape and bool(torch.dist(logits, expected) <= tolerance)


class _Step(nn.Module):
    """What is recorded. It holds the weights as attributes, since constants in a recording are never freed."""

    def __init__(self, network: Any, inputs: dict[str, Any], names: list[str]) -> None:
        super().__init__()
        self._context: list[Any] = [network, inputs, names]  # a list, so that the network is no submodule
        held = {id(it): it for it in (*network.parameters(), *network.buffers(), *packed_state(network))}
        for number, state in enumerate(held.values()):
            if isinstance(state, Tensor) and not isinstance(state, nn.Parameter):
                self.register_buffer(f"state_{number}", state)
            else:
                setattr(self, f"state_{number}", state)

    def forward(self, tensors: list[Tensor], states: list[Tensor]) -> Tensor:
        network, inputs, names = self._context
        given: dict[str, Any] = dict(zip(names, tensors, strict=False)) | {"cache": _cache_of(inputs["cache"], states)}
        is_padded = "attention_mask" in inputs and "encoder_outputs" not in inputs
        if network.config._attn_implementation == "sdpa" and not is_padded:
            # As a plain number, it lets transformers leave out the mask, as in the plain step.
            offset = int(inputs["cache"].get_seq_length())
            given["cache"].get_query_offset = lambda layer_idx=0: offset
        if "encoder_outputs" in inputs:
            given["encoder_outputs"] = type(inputs["encoder_outputs"])(last_hidden_state=tensors[-1])
        logits: Tensor = network(**inputs | given, return_dict=True).logits
        return logits


class _LastSlotLayer(PreallocatedLayer):
    """Its keys and values already end in the slot that this step fills."""

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        self.keys.narrow(-2, -1, 1).copy_(key_states)
        self.values.narrow(-2, -1, 1).copy_(value_states)
        self.is_filled = True
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return self.keys.shape[-2] - (0 if vars(self).get("is_filled") else 1)


def _cache_of(cache: Any, states: list[Tensor]) -> Any:
    """A cache like this one that holds the given keys and values."""
    pairs = zip(states[::2], states[1::2], strict=True)

    def copied(part: Any, layer_class: type | None) -> Any:
        part = copy.copy(part)
        part.layers = [copy.copy(layer) for layer in part.layers]
        for layer in part.layers:
            layer.keys, layer.values = next(pairs)
            layer.__class__ = layer_class or type(layer)
        return part

    if cross_attention_layers(cache):
        whole = copy.copy(cache)
        whole.self_attention_cache = copied(cache.self_attention_cache, _LastSlotLayer)
        whole.cross_attention_cache = copied(cache.cross_attention_cache, None)
    else:
        whole = copied(cache, _LastSlotLayer)
    return whole
