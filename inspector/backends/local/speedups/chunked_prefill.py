"""Which faster ways of running a model give its own scores. Found by trying them, since architectures differ."""

from typing import Any

import torch

from inspector.backends.local.decoder import Decoder

_TRIAL_PROMPT = [3, 1, 4, 1]
_ROUNDING = 1e-3


def allows_any_split(model: Any) -> bool:
    """Whether scores are the same however many tokens are fed at a time."""
    rope = str(getattr(model.config.get_text_config(decoder=True), "rope_parameters", ""))
    # A short trial would miss these: 16 bits round differently in parts, and the two ropes scale positions by length.
    if model.dtype is not torch.float32 or "dynamic" in rope or "longrope" in rope:
        return False
    whole, split = Decoder(model, [_TRIAL_PROMPT]), Decoder(model, [_TRIAL_PROMPT])
    expected = whole.feed([_TRIAL_PROMPT])
    if not whole.only_attends:
        return False
    split.append([_TRIAL_PROMPT])
    split.read_part(2)
    return bool(torch.dist(split.feed([[]]), expected) <= _ROUNDING * expected.norm())
