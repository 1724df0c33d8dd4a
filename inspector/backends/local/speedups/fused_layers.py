"""Replacing layers that take several small operations with torch's single operation for the same thing."""

import inspect
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation


@torch.inference_mode()
def fuse_layers(model: Any) -> bool:
    """Says whether any layer was replaced. Only `forward` changes, so hooks still fire."""
    fused = [(module, forward) for module in model.modules() if (forward := _fused_forward(module, model.dtype))]
    for module, forward in fused:
        module.forward = forward
    return bool(fused)


def _fused_forward(module: nn.Module, dtype: torch.dtype) -> Callable[[Tensor], Any] | None:
    if "forward" in vars(module):  # another library has replaced it already
        return None
    if type(module) is nn.Dropout:
        return _identity
    if type(module) is NewGELUActivation and dtype is torch.float32:  # in 16 bits the two round differently
        return partial(nn.functional.gelu, approximate="tanh")
    return _fused_rms_norm(module)


def _identity(input: Tensor) -> Tensor:
    return input


def _fused_rms_norm(module: Any) -> Callable[[Tensor], Any] | None:
    """An RMS norm is recognised by its output, since each architecture has its own class and some of those differ."""
    weight = dict(module.named_parameters(recurse=False)).get("weight")  # `.weight` would unpack a packed layer
    epsilon = getattr(module, "variance_epsilon", None)
    if not isinstance(epsilon, float) or weight is None or weight.dim() != 1:
        return None
    if len(inspect.signature(module.forward).parameters) != 1:
        return None
    # The module will hold `fused`, so a strong reference back to it would be a cycle.
    shape, original, owner = weight.shape, type(module).forward, weakref.ref(module)

    def fused(inputs: Tensor) -> Any:
        if inputs.dtype is not weight.dtype:  # architectures differ in the type that they then return
            return original(owner(), inputs)
        # The weight is applied apart, so that 16-bit types round where transformers' own code rounds.
        return torch.rms_norm(inputs, shape, None, epsilon) * weight

    probe = torch.linspace(-1, 3, 2 * len(weight), device=weight.device, dtype=weight.dtype).view(1, 2, -1)
    is_same = all(torch.allclose(module(it), fused(it), rtol=1e-5, atol=0) for it in (probe, probe * 1e-3))
    return fused if is_same else None
