"""The decoder that the speedups share: a preallocated KV cache, captured steps, and rewinding."""

import copy
from functools import partial
from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicSlidingWindowLayer

from inspector.backends.local.decoder import Decoder, bytes_per_token
from inspector.backends.local.speedups.captured_step import CapturedSteps
from inspector.backends.local.speedups.preallocated_cache import PreallocatedLayer, attention_layers, preallocate
from inspector.trace.stream import shared_length


class FastDecoder(Decoder):
    def __init__(
        self,
        model: Any,
        prompts: list[list[int]],
        captured: CapturedSteps | None = None,
        expected_tokens: int = 0,
        shared: int = 0,
    ) -> None:
        super().__init__(model, prompts, shared)
        self._captured, self.expected_tokens, self.shared = captured, expected_tokens, shared

    @property
    def cached(self) -> int:
        return self._cached

    @property
    def generated(self) -> list[int]:
        """The generated tokens of the first row."""
        return self.ids[0, self.prompt_width :].tolist()

    @property
    def cache_bytes(self) -> int:
        """An estimate."""
        return self.ids.numel() * bytes_per_token(self._model)

    @property
    def is_attention_only(self) -> bool:
        """Whether the cache holds plain keys and values, and no recurrent or other state."""
        kinds = {type(layer) for layer in attention_layers(self.cache)}
        return bool(kinds) and kinds <= {PreallocatedLayer, DynamicSlidingWindowLayer}

    def can_rewind(self, ahead: int = 0) -> bool:
        """Whether the cache will still hold every position, `ahead` tokens from now."""
        windows = (getattr(layer, "sliding_window", None) for layer in attention_layers(self.cache))
        return self.is_attention_only and all(self.ids.shape[1] + ahead < window for window in windows if window)

    def rewind(self, generated: int) -> None:
        """Forget all but the first `generated` generated tokens."""
        length = self.prompt_width + generated
        self.ids = self.ids[:, :length]
        if length < self._cached:
            self.cache.crop(length - self._cached)
            self._cached = length

    def adopt(self, cache: Any) -> None:
        """Start from a cache that holds the first columns of every row."""
        self.cache, self._cached = cache, cache.get_seq_length()

    def fork(self, prompt: list[int]) -> "FastDecoder":
        """A decoder for another prompt, with a copy of the KV cache of the prefix that the two share."""
        other = FastDecoder(self._model, [prompt])
        shared = shared_length(self.prompts[0], prompt[:-1])  # the last token is fed again, for its logits
        # An encoder reads in both directions, so an edit changes all of its output.
        if shared and not self._model.config.is_encoder_decoder and self.can_rewind():
            cache = copy.deepcopy(self.cache)
            if shared < self._cached:
                cache.crop(shared - self._cached)
            other.adopt(cache)
        return other

    def _call_model(self, inputs: dict[str, Any], added: int) -> Tensor:
        plain = partial(super()._call_model, inputs, added)
        if self._captured and self._cached and added == 1:
            return self._captured.logits(inputs, plain)
        before, logits = self.cache, plain()
        if self.cache is not before:
            preallocate(self.cache, self.expected_tokens)
        return logits
