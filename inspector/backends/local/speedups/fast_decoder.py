"""The decoder that the speedups share: direct module calls, a preallocated KV cache, and rewinding."""

from contextlib import nullcontext
from typing import Any

from transformers.cache_utils import DynamicSlidingWindowLayer

from inspector.backends.local.decoder import Decoder, bytes_per_token
from inspector.backends.local.speedups.direct_calls import DirectCalls
from inspector.backends.local.speedups.preallocated_cache import PreallocatedLayer, attention_layers, preallocate


class FastDecoder(Decoder):
    def __init__(
        self, model: Any, prompts: list[list[int]], calls: DirectCalls | None, expected_tokens: int = 0
    ) -> None:
        super().__init__(model, prompts)
        self._calls, self._expected_tokens = calls, expected_tokens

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

    def _call_model(self, inputs: dict[str, Any]) -> Any:
        with self._calls.unless_hooked() if self._calls else nullcontext():
            outputs = super()._call_model(inputs)
        if outputs.get("cache") is not self.cache:
            preallocate(outputs.get("cache"), self._expected_tokens)
        return outputs
