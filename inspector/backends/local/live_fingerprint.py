"""Telling whether the weights of a model in memory have changed.

Every weight is read, where it lies, which costs about as much as generating a token. torch's version counters would
be cheaper, but they miss writes through `.data`, and mean nothing in another process.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

# These change what a PEFT model or layer does without changing its weights.
_ADAPTER_STATE = (
    "active_adapter",
    "_active_adapter",
    "_adapters_disabled",
    "_disable_adapters",
    "merged_adapters",
    "scaling",
)


def live_fingerprint(network: nn.Module) -> str:
    digest = hashlib.sha256()
    with torch.no_grad():
        for module in network.modules():
            digest.update(repr([vars(module).get(name) for name in _ADAPTER_STATE]).encode())
            for weight in _weights(module):
                for part in _plain_tensors(weight):
                    digest.update(_checksum(part))
    return digest.hexdigest()[:16]


def _weights(module: Any) -> Iterator[Tensor]:
    saved = [it for it in module.named_buffers(recurse=False) if it[0] not in module._non_persistent_buffers_set]
    for name, weight in (*module.named_parameters(recurse=False), *saved):
        if not weight.is_meta:
            yield weight
        elif (offloaded := getattr(getattr(module, "_hf_hook", None), "weights_map", None)) is not None:
            yield offloaded[name]
    if isinstance(module, torch.ao.nn.quantized.Linear):  # its weights are not parameters
        yield module.weight().int_repr()


def _plain_tensors(weight: Any) -> Iterator[Tensor]:
    """A quantised or sharded tensor is a wrapper around several plain ones."""
    if hasattr(weight, "__tensor_flatten__"):
        for name in weight.__tensor_flatten__()[0]:
            if isinstance(inner := getattr(weight, name), Tensor):
                yield from _plain_tensors(inner)
    elif weight.numel():
        yield weight.detach().as_subclass(Tensor)


def _checksum(weight: Tensor) -> bytes:
    """The sum of each row's bits as integers, so that a change in the last bit of one weight shows."""
    rows = len(weight) if weight.ndim > 1 and weight[0].numel() >= 8 else 1
    data = weight.contiguous().view(-1).view(torch.uint8).view(rows, -1)
    if weight.ndim > 1:
        word = next(
            kind
            for kind in (torch.int64, torch.int32, torch.int16, torch.uint8)
            if not (data.shape[1] % kind.itemsize or data.storage_offset() % kind.itemsize)
        )
        data = data.view(word).sum(dim=1, dtype=word)
    return data.cpu().numpy().tobytes()
