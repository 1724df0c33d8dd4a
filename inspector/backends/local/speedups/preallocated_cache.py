"""A KV cache layer that appends in place. transformers' own copies the whole cache on every step."""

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
        start, added = self.keys.shape[-2], key_states.shape[-2]
        if start + added > self._buffers[0].shape[-2]:
            self._buffers = [
                _grown(states, added + max(self._spare, start // 2)) for states in (self.keys, self.values)
            ]
        keys, values = self._buffers
        keys.narrow(-2, start, added).copy_(key_states)
        values.narrow(-2, start, added).copy_(value_states)
        self.keys: Tensor = keys.narrow(-2, 0, start + added)
        self.values: Tensor = values.narrow(-2, 0, start + added)
        return self.keys, self.values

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


def can_preallocate(cache: Any) -> bool:
    return any(map(_is_plain, attention_layers(cache)))


def preallocate(cache: Any, expected: int) -> None:
    """Reserve space for all the expected tokens at once, because outgrown buffers fragment the heap.

    Sliding windows, recurrent states and other special layers stay as they are.
    """
    layers = attention_layers(cache)
    layers[:] = [PreallocatedLayer(it, expected) if _is_plain(it) else it for it in layers]


def _is_plain(layer: Any) -> bool:
    return type(layer) is DynamicLayer and bool(layer.get_seq_length())


def _grown(states: Tensor, spare: int) -> Tensor:
    *leading, length, width = states.shape
    buffer = states.new_empty(*leading, length + spare, width)
    buffer.narrow(-2, 0, length).copy_(states)
    return buffer
