"""Where a model goes and in which number type, decided before any weights are downloaded."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from transformers.quantizers.auto import get_hf_quantizer

from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.memory import BUDGET_VARIABLE, memory_budget
from inspector.common.errors import InspectorError, gist
from inspector.common.wording import listed

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: str
    size: int
    """Bytes of weights."""
    is_quantised: bool = False
    """Whether the files are. transformers dequantises some formats on devices that lack kernels for them."""


def place(checkpoint: Checkpoint, dtype: str | torch.dtype | None, device: str | torch.device | None) -> Placement:
    """By default float32, since 16-bit logits often tie; the checkpoint's type if that passes half the budget."""
    target = _device(device)
    budget, parameters = memory_budget(target), _count_parameters(checkpoint)
    saved, quantizer = _dtype_name(checkpoint.config.dtype), _quantizer(checkpoint, target)
    if dtype is None or dtype == "auto":
        dtype = "float32" if parameters * 4 <= budget / 2 or saved not in DTYPES else saved
    name = _dtype_name(dtype)
    if name not in DTYPES:
        raise InspectorError(f"dtype must be {listed(DTYPES, 'or')}, not {name!r}.")
    size = parameters * DTYPES[name].itemsize
    if quantizer and not getattr(quantizer.quantization_config, "dequantize", False):
        # An upper bound in a wider type than the checkpoint's: only the layers that are not quantised grow.
        growth = max(1, DTYPES[name].itemsize // DTYPES.get(saved, torch.float16).itemsize)
        size = min(size, checkpoint.base.weight_bytes() * growth)
    if size > budget:
        advice = "Choose a smaller model" + (" or dtype bfloat16" if name == "float32" else "")
        raise InspectorError(
            f"{checkpoint.files.name} will not fit in memory: it needs {size / 1e9:,.2f} GB in {name}, and the "
            f"budget on {target} is {budget / 1e9:,.2f} GB. "
            + checkpoint.when_too_large(f"{advice}, or raise {BUDGET_VARIABLE}.")
        )
    return Placement(target, name, size, is_quantised=quantizer is not None)


def _quantizer(checkpoint: Checkpoint, device: torch.device) -> Any:
    """The one that transformers will load the checkpoint with on this device, or None."""
    try:
        return get_hf_quantizer(copy.deepcopy(checkpoint.config), None, {"": device}, True, {})[0]
    except Exception as error:  # each method has its own needs, and its own way to report them
        raise InspectorError(f"{checkpoint.base.name} is quantised, and cannot run here: {gist(error)}") from error


def _device(name: str | torch.device | None) -> torch.device:
    if name is None or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InspectorError(f"The device {name} is not available here. Leave it out, or use cpu.") from error
    return torch.device(name)


def _dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _count_parameters(checkpoint: Checkpoint) -> int:
    try:
        return int(checkpoint.architectures[0].without_weights().num_parameters())
    except Exception as error:  # an architecture can fail on its configuration in any way
        raise InspectorError(f"config.json of {checkpoint.base.name} cannot be used: {gist(error)}") from error
