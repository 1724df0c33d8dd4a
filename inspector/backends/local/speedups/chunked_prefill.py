"""Chunked prefill: a prefix that the prompts share is read once, and between chunks other runs can take a step."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch

from inspector.backends.local.decoder import input_device
from inspector.backends.local.speedups import prefix_cache
from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.backends.local.speedups.prefix_cache import PrefixCache

_CHUNK_TOKENS = 1_024
_TRIAL_PROMPT = [3, 1, 4, 1]
_TOLERANCE = 1e-3
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")


def prefill(model: Any, decoder: FastDecoder, kept: PrefixCache | None) -> Iterator[None]:
    """Yields after each chunk. The last one is left to the caller, who needs its logits."""
    rows = len(decoder.prompts)
    if rows == 1 and kept:
        yield from _read_blocks(decoder, kept, decoder.prompt_width - 1)
    elif rows > 1 and decoder.shared:
        prefix = FastDecoder(model, [decoder.prompts[0][: decoder.shared]])
        yield from prefill(model, prefix, kept)
        prefix.feed([[]])
        prefix.select([0] * rows)
        decoder.adopt(prefix.cache)
        yield
    while decoder.cache_ahead(max(1, _CHUNK_TOKENS // rows)):
        yield


def _read_blocks(decoder: FastDecoder, kept: PrefixCache, limit: int) -> Iterator[None]:
    kept.restore(decoder, limit)
    while decoder.cached + prefix_cache.BLOCK_TOKENS <= limit:
        decoder.cache_ahead(prefix_cache.BLOCK_TOKENS)
        yield
    kept.keep(decoder)


def can_pad_in_the_middle(model: Any) -> bool:
    """Whether rows may have their padding after a shared prefix. A window of attention would count the padding."""
    config = model.config.get_text_config(decoder=True)
    has_positions = "position_ids" in inspect.signature(model.forward).parameters
    if model.config.is_encoder_decoder or not has_positions or any(getattr(config, it, None) for it in _WINDOWS):
        return False
    prompts = [_TRIAL_PROMPT * 2, _TRIAL_PROMPT[:3]]
    left, middle = (FastDecoder(model, prompts, shared=shared).feed([[], []]) for shared in (0, 2))
    return bool(torch.dist(middle, left) <= _TOLERANCE * left.norm())


def gives_same_logits(model: Any) -> bool:
    """Whether the logits are the same however many tokens are fed at a time. Architectures differ, so it is tried."""
    rope = str(getattr(model.config.get_text_config(decoder=True), "rope_parameters", ""))
    # A short trial would miss these: 16-bit rounding depends on the chunks, and these RoPE types on the length.
    is_16_bit = model.dtype is not torch.float32 or torch.is_autocast_enabled(input_device(model).type)
    if is_16_bit or "dynamic" in rope or "longrope" in rope:
        return False
    whole, chunked = FastDecoder(model, [_TRIAL_PROMPT]), FastDecoder(model, [_TRIAL_PROMPT])
    expected = whole.feed([_TRIAL_PROMPT])
    if whole.is_stepwise or not whole.is_attention_only:
        return False
    chunked.append([_TRIAL_PROMPT])
    chunked.cache_ahead(2)
    return bool(torch.dist(chunked.feed([[]]), expected) <= _TOLERANCE * expected.norm())
