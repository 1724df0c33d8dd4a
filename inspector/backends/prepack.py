"""Linear layers with their weights laid out once for oneDNN, which about doubles decoding speed on a CPU.

The two operators are private to torch. Nothing else in the project names them, and where they are missing
or slower the model is left as it was.
"""

import time
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_ROWS = 8  # the layout chosen for one row is slower, even for one row
_TRIAL_BYTES = 64 * 2**20  # more than a processor's cache holds, as in a real step
_SMALLEST_WEIGHT = 64 * 64


class PackedLinear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self._transposed = isinstance(layer, Conv1D)
        weight = layer.weight.detach().T if self._transposed else layer.weight.detach()
        self.out_features, self.in_features = weight.shape
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _ROWS)
        self._multiply = torch.ops.mkldnn._linear_pointwise.default
        self._plain: Tensor | None = None
        self.bias = None if layer.bias is None else layer.bias.detach()

    @property
    def weight(self) -> Tensor:
        """Some architectures read a layer's weight directly. Only those layers pay for a second copy."""
        if self._plain is None:
            dense = self._packed.to_dense()
            self._plain = dense.T if self._transposed else dense
        return self._plain

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.numel():  # an expert that no token was routed to
            return inputs.new_empty(*inputs.shape[:-1], self.out_features)
        outputs: Tensor = self._multiply(inputs, self._packed, self.bias, "none", [], "")
        return outputs


def prepack(model: nn.Module) -> bool:
    """Swap the model's linear layers for packed ones, and say whether that happened."""
    names = [name for name, layer in model.named_modules() if _is_packable(layer)]
    if not names or not _packing_helps([model.get_submodule(name) for name in names]):
        return False
    for name in names:  # one at a time, so that each plain weight is freed as its packed copy is made
        model.set_submodule(name, PackedLinear(model.get_submodule(name)))
    return True


def _is_packable(layer: Any) -> bool:
    if type(layer) not in (nn.Linear, Conv1D) or type(layer.weight) is not nn.Parameter:
        return False  # subclasses and quantised weights compute something else
    return layer.weight.device.type == "cpu" and layer.weight.numel() >= _SMALLEST_WEIGHT


@torch.inference_mode()
def _packing_helps(layers: list[Any]) -> bool:
    sample, size = [], 0
    for layer in layers:
        if size < _TRIAL_BYTES:
            sample.append(layer)
            size += layer.weight.nbytes
    try:
        packed = [PackedLinear(layer) for layer in sample]
        pairs = zip(sample, packed, strict=True)
        rows = [torch.ones(1, 1, copy.in_features, dtype=layer.weight.dtype) for layer, copy in pairs]
        # Taking turns keeps a burst of other work on the machine from deciding the result.
        times = [(_seconds(sample, rows), _seconds(packed, rows)) for _ in range(5)]
    except (AttributeError, RuntimeError):
        return False
    plain_times, packed_times = zip(*times, strict=True)
    return bool(min(packed_times) < min(plain_times))


def _seconds(layers: list[Any], rows: list[Tensor]) -> float:
    start = time.perf_counter()
    for layer, row in zip(layers, rows, strict=True):
        layer(row)
    return time.perf_counter() - start
