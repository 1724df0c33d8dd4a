"""Swapping a model's linear layers for packed ones. Where no kernel exists or helps, the model is left as it was."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from inspector.backends.local.speedups.matmul_kernels import (
    Kernel,
    fbgemm_float16,
    fits_in_float16,
    onednn_blocked,
    per_thread_slices,
)

_TRIAL_BYTES = 64 * 2**20  # more than a processor's cache holds, as in a real step
_TRIAL_ROWS = 8
_MARGIN = 1.1
_MOST_THREADS = 8
_SMALLEST_WEIGHT = 64 * 64


class _FusedGroup:
    """Layers that read the same input, such as query, key and value, computed as one product."""

    def __init__(self, layers: Sequence[Any], kernel: Kernel) -> None:
        weights = [_weight_of(layer) for layer in layers]
        self.sizes = [len(weight) for weight in weights]
        biases = [w.new_zeros(len(w)) if it.bias is None else it.bias for it, w in zip(layers, weights, strict=True)]
        has_bias = any(layer.bias is not None for layer in layers)
        joined = torch.cat(weights) if len(layers) > 1 else weights[0]
        self.product = kernel(joined, torch.cat(biases) if has_bias else None)
        self._inputs: Tensor | None = None
        self._pending: dict[int, Tensor] = {}

    def output(self, index: int, inputs: Tensor, recompute: bool) -> Tensor:
        """The first layer to be called computes the outputs of all, and the others collect theirs."""
        if recompute or inputs is not self._inputs or index not in self._pending:
            self._pending = dict(enumerate(self.product.apply(inputs).split_with_sizes(self.sizes, -1)))
        outputs = self._pending.pop(index)
        self._inputs = inputs if self._pending else None
        return outputs.contiguous()


class PackedLinear(nn.Module):
    def __init__(self, layer: Any, fused: _FusedGroup, index: int) -> None:
        super().__init__()
        self._transposed = isinstance(layer, Conv1D)
        self.out_features, self.in_features = _weight_of(layer).shape
        self._fused, self._index = fused, index
        self._unfused = fused.product.apply if len(fused.sizes) == 1 else None
        self._plain: Tensor | None = None
        self.bias = None if layer.bias is None else layer.bias.detach()

    @property
    def weight(self) -> Tensor:
        """Some architectures read a layer's weight directly. Only those layers pay for a second copy."""
        if self._plain is None:
            dense = self._fused.product.weight().split_with_sizes(self._fused.sizes)[self._index]
            self._plain = dense.T if self._transposed else dense
        return self._plain

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.numel():  # an expert that no token was routed to
            return inputs.new_empty(*inputs.shape[:-1], self.out_features)
        if self._unfused:
            return self._unfused(inputs)
        # A pre-hook may have changed the shared input in place.
        return self._fused.output(self._index, inputs, recompute=bool(self._forward_pre_hooks))


def packed_state(model: nn.Module) -> list[object]:
    """The packed weights, which are neither parameters nor buffers."""
    layers = (layer for layer in model.modules() if isinstance(layer, PackedLinear))
    return [state for layer in layers for state in (*layer._fused.product.state, layer._plain) if state is not None]


@torch.inference_mode()
def pack_weights(model: nn.Module, run: Callable[[], object]) -> bool:
    """Says whether any layer was packed. `run` makes one forward pass, to show which layers share an input."""
    names = [name for name, layer in model.named_modules() if _is_packable(layer)]
    if not names:
        return False
    sizes = accumulate(model.get_submodule(name).get_parameter("weight").nbytes for name in names)
    trial = [model.get_submodule(it) for it, size in zip(names, [0, *sizes], strict=False) if size < _TRIAL_BYTES]
    fastest = cache(lambda *kernels: _fastest(kernels, trial))

    def kernel_for(group: list[str]) -> Kernel | None:
        is_float16_exact = all(fits_in_float16(_weight_of(model.get_submodule(name))) for name in group)
        return (is_float16_exact and fastest(fbgemm_float16)) or fastest(onednn_blocked, per_thread_slices)

    plan = [(group, kernel) for group in _sharing_inputs(model, names, run) if (kernel := kernel_for(group))]
    # Largest first, to balance the threads.
    plan.sort(key=lambda it: -model.get_submodule(it[0][0]).get_parameter("weight").numel())
    with ThreadPoolExecutor(min(_MOST_THREADS, torch.get_num_threads())) as threads:
        list(threads.map(lambda it: _pack(model, *it), plan))
    return bool(plan)


@torch.inference_mode()
def _pack(model: nn.Module, group: list[str], kernel: Kernel) -> None:
    """The plain weights are freed as soon as their packed form is in place."""
    layers = [model.get_submodule(name) for name in group]
    fused = _FusedGroup(layers, kernel)
    for index, (name, layer) in enumerate(zip(group, layers, strict=True)):
        model.set_submodule(name, PackedLinear(layer, fused, index))


def _is_packable(layer: Any) -> bool:
    if type(layer) not in (nn.Linear, Conv1D) or type(layer.weight) is not nn.Parameter:
        return False  # subclasses and quantised weights compute something else
    return layer.weight.device.type == "cpu" and layer.weight.numel() >= _SMALLEST_WEIGHT


def _weight_of(layer: Any) -> Tensor:
    weight: Tensor = layer.weight.detach()
    return weight.T if isinstance(layer, Conv1D) else weight


def _sharing_inputs(model: nn.Module, names: list[str], run: Callable[[], object]) -> list[list[str]]:
    """The names in groups: layers that are called one after another on the same, unchanged tensor."""
    calls: list[tuple[str, Tensor, Tensor]] = []

    def watch(name: str) -> Any:
        def note(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            calls.extend((name, tensor, tensor.clone()) for tensor in inputs[:1])

        return model.get_submodule(name).register_forward_pre_hook(note)

    hooks = [watch(name) for name in names]
    try:
        run()
    finally:
        for hook in hooks:
            hook.remove()
    times = Counter(name for name, _, _ in calls)
    groups, last = [[name] for name in names if times[name] != 1], None
    for name, tensor, values in (call for call in calls if times[call[0]] == 1):
        if last and last[0] is tensor and torch.equal(last[1], values):
            groups[-1].append(name)
        else:
            groups.append([name])
        last = tensor, values
    return groups


def _fastest(kernels: Sequence[Kernel], layers: list[Any]) -> Kernel | None:
    """The fastest kernel at batch size 1, or None if the plain layers are.

    Earlier kernels are better on larger batches, so a later one must win by a clear margin.
    """
    rows = [torch.ones(1, 1, _weight_of(layer).shape[1], dtype=layer.weight.dtype) for layer in layers]
    candidates: dict[Kernel | None, Any] = {None: layers}
    margins: dict[Kernel | None, float] = {None: 1}
    for place, kernel in enumerate(kernels):
        with suppress(AttributeError, RuntimeError):
            packed = [kernel(_weight_of(layer), None).apply for layer in layers]
            packed[0](rows[0].expand(1, _TRIAL_ROWS, -1))  # several rows may need an operator that is missing
            candidates[kernel], margins[kernel] = packed, _MARGIN**place
    # Interleaved rounds keep a burst of other work on the machine from deciding the result.
    rounds = [{kernel: _seconds(it, rows) for kernel, it in candidates.items()} for _ in range(5)]
    return min(candidates, key=lambda kernel: margins[kernel] * min(times[kernel] for times in rounds))


def _seconds(layers: Sequence[Callable[[Tensor], Tensor]], rows: list[Tensor]) -> float:
    start = time.perf_counter()
    for layer, row in zip(layers, rows, strict=True):
        layer(row)
    return time.perf_counter() - start
