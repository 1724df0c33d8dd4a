"""Chunked prefill: between chunks, a long prompt can be cancelled and other runs can take a step."""

from typing import Any

import torch

from inspector.backends.local.decoder import Decoder, input_device
from inspector.backends.local.speedups.direct_calls import DirectCalls
from inspector.backends.local.speedups.fast_decoder import FastDecoder

_CHUNK_TOKENS = 1_024
_TRIAL_PROMPT = [3, 1, 4, 1]
_TOLERANCE = 1e-3


def prefill_chunk(decoder: Decoder) -> bool:
    """Says whether it ran a chunk. The last chunk is left to the caller, who needs its logits."""
    return decoder.cache_ahead(max(1, _CHUNK_TOKENS // len(decoder.prompts)))


def gives_same_logits(model: Any, calls: DirectCalls | None) -> bool:
    """Whether the logits are the same however many tokens are fed at a time. Architectures differ, so it is tried."""
    rope = str(getattr(model.config.get_text_config(decoder=True), "rope_parameters", ""))
    # A short trial would miss these: 16-bit rounding depends on the chunks, and these RoPE types on the length.
    is_16_bit = model.dtype is not torch.float32 or torch.is_autocast_enabled(input_device(model).type)
    if is_16_bit or "dynamic" in rope or "longrope" in rope:
        return False
    whole, chunked = FastDecoder(model, [_TRIAL_PROMPT], calls), FastDecoder(model, [_TRIAL_PROMPT], calls)
    expected = whole.feed([_TRIAL_PROMPT])
    if whole.is_stepwise or not whole.is_attention_only:
        return False
    chunked.append([_TRIAL_PROMPT])
    chunked.cache_ahead(2)
    return bool(torch.dist(chunked.feed([[]]), expected) <= _TOLERANCE * expected.norm())
