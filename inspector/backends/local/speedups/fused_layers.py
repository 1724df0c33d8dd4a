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
        elif type(module) is NewGELUActivation and model.dtype is torch.float32:  # 16 bits would round elsewhere
            module.forward = partial(nn.functional.gelu, approximate="tanh")
        elif shortcut := _as_rms_norm(module):
            module.forward = shortcut
        if not (module._forward_hooks or module._forward_pre_hooks):
            module._compiled_call_impl = module.forward  # or every call would look for hooks again


def _unchanged(input: Tensor) -> Tensor:
    return input


def _as_rms_norm(module: Any) -> Any:
    """Judged by what it computes, since each architecture has its own class and some of those differ."""
    weight = dict(module.named_parameters(recurse=False)).get("weight")  # `.weight` would unpack a packed layer
    epsilon = getattr(module, "variance_epsilon", None)
    if not isinstance(epsilon, float) or weight is None or weight.dim() != 1:
        return None
    if len(inspect.signature(module.forward).parameters) != 1:
        return None
    shape, own = weight.shape, module.forward

    def shortcut(inputs: Tensor) -> Any:
        if inputs.dtype is not weight.dtype:  # architectures differ in the type that they then return
            return own(inputs)
        return torch.rms_norm(inputs, shape, None, epsilon) * weight  # scaled last, where 16 bits round too

    probe = torch.linspace(-1, 3, 2 * len(weight), device=weight.device, dtype=weight.dtype).view(1, 2, -1)
    is_same = all(torch.allclose(module(it), shortcut(it), rtol=1e-5, atol=0) for it in (probe, probe * 1e-3))
    return shortcut if is_same else None
