"""Trimming the Python and the small operations between matrix products, in a model that will only ever infer."""

import inspect
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation


@torch.inference_mode()
def take_shortcuts(model: Any) -> None:
    for module in model.modules():
        # Found here, children and weights skip the slow `__getattr__` that torch keeps them behind.
        vars(module).update([*module.named_children(), *module.named_parameters(recurse=False)])
        if type(module) is nn.Dropout:
            module.forward = _unchanged  # type: ignore[method-assign]
        elif model.dtype is not torch.float32:
            continue  # in 16 bits, rounding at other points would move tokens away from `generate()`'s
        elif type(module) is NewGELUActivation:
            module.forward = partial(nn.functional.gelu, approximate="tanh")
        elif shortcut := _as_rms_norm(module):
            module.forward = shortcut


def _unchanged(input: Tensor) -> Tensor:
    return input


def _as_rms_norm(module: Any) -> Any:
    """Judged by what it computes, since each architecture has its own class and some of those differ."""
    weight, epsilon = getattr(module, "weight", None), getattr(module, "variance_epsilon", None)
    if not isinstance(epsilon, float) or not isinstance(weight, nn.Parameter) or weight.dim() != 1:
        return None
    if len(inspect.signature(module.forward).parameters) != 1 or weight.dtype is not torch.float32:
        return None
    shortcut = partial(torch.rms_norm, normalized_shape=weight.shape, weight=weight, eps=epsilon)
    probe = torch.linspace(-1, 3, 2 * len(weight), device=weight.device).view(1, 2, -1)
    is_same = all(torch.allclose(module(it), shortcut(it), rtol=1e-5, atol=0) for it in (probe, probe * 1e-3))
    return shortcut if is_same else None
