"""A KV cache layer that appends in place. transformers' own copies the whole cache on every step."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

_FEWEST_SPARE, _MOST_EXPECTED = 64, 4_096


class PreallocatedLayer(DynamicLayer):  # type: ignore[misc]
    """`keys` and `values` are views of the start of larger buffers, so cropping them needs no change."""

    def __init__(self, filled: Any, expected: int) -> None:
        self.__dict__.update(vars(filled))
        self._spare = max(_FEWEST_SPARE, min(expected, _MOST_EXPECTED))
        self._buffers: list[Tensor] = [filled.keys, filled.values]

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        added = key_states.shape[-2]
        self.lengthen(added)
        self.keys.narrow(-2, -added, added).copy_(key_states)
        self.values.narrow(-2, -added, added).copy_(value_states)
        return self.keys, self.values

    def with_room(self, added: int) -> list[Tensor]:
        """The keys and the values, each with this many unfilled positions after them."""
        length = self.keys.shape[-2]
        if length + added > self._buffers[0].shape[-2]:
            spare = added + max(self._spare, length // 2)
            self._buffers = [_grown(states, spare) for states in (self.keys, self.values)]
        return [buffer.narrow(-2, 0, length + added) for buffer in self._buffers]

    def lengthen(self, added: int) -> None:
        self.keys: Tensor
        self.values: Tensor
        self.keys, self.values = self.with_room(added)

    def reorder_cache(self, beam_idx: Tensor) -> None:
        """Dropping rows copies only those that change place."""
        rows, beam_idx = len(beam_idx), beam_idx.to(self.keys.device)
        if rows > len(self.keys):
            super().reorder_cache(beam_idx)
            self._buffers = [self.keys, self.values]
            return
        moved = (beam_idx != torch.arange(rows, device=beam_idx.device)).nonzero()[:, 0]
        for states in (self.keys, self.values):
            states[moved] = states[beam_idx[moved]]
        self.keys, self.values = self.keys[:rows], self.values[:rows]
        self._buffers = [buffer[:rows] for buffer in self._buffers]


def attention_layers(cache: Any) -> list[Any]:
    """The self-attention layers, as the very list that the cache holds."""
    return getattr(getattr(cache, "self_attention_cache", cache), "layers", [])


def cross_attention_layers(cache: Any) -> list[Any]:
    return getattr(getattr(cache, "cross_attention_cache", None), "layers", [])


def cache_holding(template: Any, states: list[Tensor], expected: int) -> Any:
    """A cache like the template, with these keys and values for each layer in turn."""
    cache = copy.copy(template)
    cache.layers = [copy.copy(layer) for layer in template.layers]
    for layer, keys, values in zip(cache.layers, states[::2], states[1::2], strict=True):
        layer.keys, layer.values = keys, values
    preallocate(cache, expected)
    return cache


def can_preallocate(cache: Any) -> bool:
    return any(map(is_plain, attention_layers(cache)))


def preallocate(cache: Any, expected: int) -> None:
    """Reserve space for all the expected tokens at once, because outgrown buffers fragment the heap.

    Sliding windows, recurrent states and other special layers stay as they are.
    """
    layers = attention_layers(cache)
    layers[:] = [PreallocatedLayer(it, expected) if is_plain(it) else it for it in layers]


def is_plain(layer: Any) -> bool:
    return type(layer) is DynamicLayer and bool(layer.get_seq_length())


def _grown(states: Tensor, spare: int) -> Tensor:
    *leading, length, width = states.shape
    buffer = states.new_empty(*leading, length + spare, width)
    buffer.narrow(-2, 0, length).copy_(states)
    return buffer
