"""The keys and values of recent prompts, in fixed blocks, so that a prompt is read only from where it is new.

A prompt is always read in these blocks, kept or not, so its scores do not depend on who ran before.
"""

import hashlib
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor

from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.backends.local.speedups.preallocated_cache import cache_holding
from inspector.common.cache_scope import cache_scope

BLOCK_TOKENS = 128
_MOST_BYTES = 512 * 2**20


class PrefixCache:
    def __init__(self, template: Any) -> None:
        self._template = template
        """A cache of the model's own, whose kind the restored ones take."""
        self._blocks: LRUCache[bytes, list[Tensor]] = LRUCache(_MOST_BYTES, lambda it: sum(part.nbytes for part in it))

    def restore(self, decoder: FastDecoder, limit: int) -> None:
        """Give a new decoder of one row the longest kept start of its first `limit` tokens."""
        keys, blocks = _keys(decoder.ids[0, :limit]), []
        for key in keys:
            if key not in self._blocks:
                break
            blocks.append(self._blocks[key])
        if blocks:
            states = [torch.cat(parts, dim=-2) for parts in zip(*blocks, strict=True)]
            decoder.adopt(cache_holding(self._template, states, decoder.expected_tokens))
            self._refresh(keys[: len(blocks)])

    def keep(self, decoder: FastDecoder) -> None:
        """The whole blocks that a decoder of one row has read, as many of the first as fit."""
        keys, size = _keys(decoder.ids[0, : decoder.cached]), 0
        states = [it for layer in decoder.cache.layers for it in (layer.keys, layer.values)] if keys else []
        for number, key in enumerate(keys):
            block = [it.narrow(-2, number * BLOCK_TOKENS, BLOCK_TOKENS) for it in states]
            if (size := size + sum(part.nbytes for part in block)) > _MOST_BYTES:
                break
            if key not in self._blocks:
                self._blocks[key] = [part.clone() for part in block]
        self._refresh(keys)

    def _refresh(self, keys: list[bytes]) -> None:
        """A block is of no use without those before it, so the last ones are the first to go."""
        for key in reversed(keys):
            self._blocks.get(key)


def _keys(ids: Tensor) -> list[bytes]:
    """For each whole block, a digest of the scope and all the tokens up to its end."""
    digest, keys = hashlib.sha256(cache_scope.get().encode()), []
    for block in ids.cpu().split(BLOCK_TOKENS)[: len(ids) // BLOCK_TOKENS]:
        digest.update(block.numpy().tobytes())
        keys.append(digest.digest())
    return keys
