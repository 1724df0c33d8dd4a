"""A model and its KV cache: tokens in, next-token scores out. It knows nothing of sampling or stopping."""

import inspect
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from inspector.backends.local.speedups.preallocated_cache import RoomyLayer, attention_layers, make_roomy


class Decoder:
    """One batch of rows, from their prefill onwards."""

    def __init__(self, model: Any, prompts: list[list[int]], expected: int = 0) -> None:
        self._model, self._expected = model, expected
        self._device = model.device
        self._accepted = inspect.signature(model.forward).parameters
        self._cache: Any = None
        self._encoded: Tensor | None = None
        self.prompts = prompts
        is_seq2seq = model.config.is_encoder_decoder
        self.ids, self._mask = _padded(prompts, self._device, left=not is_seq2seq)
        """What the decoder has been given. For an encoder-decoder that excludes the prompt."""
        if is_seq2seq:
            self._encoded = model.get_encoder()(input_ids=self.ids, attention_mask=self._mask)[0]
            settings = model.generation_config
            start = (
                settings.bos_token_id if settings.decoder_start_token_id is None else settings.decoder_start_token_id
            )
            self.ids = torch.full((len(prompts), 1), start, device=self._device)
        self.lead = self.ids.shape[1]
        """How many columns of `ids` come before the generated tokens."""
        self._cached = 0

    @property
    def generated(self) -> list[int]:
        """The generated tokens of the first row."""
        return self.ids[0, self.lead :].tolist()

    @property
    def only_attends(self) -> bool:
        """Whether the cache holds plain keys and values, and no recurrent or other state."""
        kinds = {type(layer) for layer in attention_layers(self._cache)}
        return bool(kinds) and kinds <= {RoomyLayer, DynamicSlidingWindowLayer}

    @property
    def size(self) -> int:
        """About how many bytes the cache holds."""
        return self.ids.numel() * bytes_per_token(self._model)

    def append(self, tokens: list[list[int]]) -> None:
        self.ids = torch.cat([self.ids, torch.tensor(tokens, dtype=torch.long, device=self._device)], dim=1)

    def read_part(self, size: int) -> bool:
        """Take this many tokens into the cache, if more would then remain. Says whether it did."""
        if has_more := self._cached + size < self.ids.shape[1]:
            self._forward(self._cached + size, 1)
        return has_more

    def feed(self, tokens: list[list[int]], scored: int = 1) -> Tensor:
        """Append to each row, and return float32 scores [rows, scored, vocabulary] for the last positions."""
        self.append(tokens)
        return self._forward(self.ids.shape[1], scored)

    def select(self, rows: list[int]) -> None:
        """Keep these rows, in this order. Naming a row twice copies it."""
        if rows == list(range(len(self.prompts))):
            return
        index = torch.tensor(rows, device=self._device)
        self.prompts = [self.prompts[row] for row in rows]
        self.ids = self.ids[index]
        self._mask = None if self._mask is None else self._mask[index]
        self._encoded = None if self._encoded is None else self._encoded[index]
        if self._cache is not None:
            self._cache.reorder_cache(index)

    def can_rewind(self, ahead: int = 0) -> bool:
        """Whether the cache will still hold every position, `ahead` tokens from now."""
        windows = (getattr(layer, "sliding_window", None) for layer in attention_layers(self._cache))
        return self.only_attends and all(self.ids.shape[1] + ahead < window for window in windows if window)

    def rewind(self, generated: int) -> None:
        """Forget all but the first `generated` generated tokens."""
        length = self.lead + generated
        self.ids = self.ids[:, :length]
        if length < self._cached:
            self._cache.crop(length - self._cached)
            self._cached = length

    def _forward(self, end: int, scored: int) -> Tensor:
        inputs = self._model.prepare_inputs_for_generation(
            self.ids[:, :end],
            next_sequence_length=end - self._cached,
            cache=self._cache,
            use_cache=True,
            is_first_iteration=not self._cached,
            **self._context(end, scored),
        )
        outputs = self._model(**inputs, return_dict=True)
        if outputs.get("cache") is not self._cache:
            self._cache = outputs.get("cache")
            make_roomy(self._cache, self._expected)
        self._cached = 0 if self._cache is None else end
        scores: Tensor = outputs.logits[:, -scored:].float()
        return scores

    def _context(self, end: int, scored: int) -> dict[str, Any]:
        context: dict[str, Any] = {"logits_to_keep": scored} if "logits_to_keep" in self._accepted else {}
        if self._encoded is not None:
            encoded = BaseModelOutput(last_hidden_state=self._encoded)
            return context | {"encoder_outputs": encoded, "attention_mask": self._mask}
        mask = torch.ones_like(self.ids)
        if self._mask is not None:
            mask[:, : self.lead] = self._mask
            context["attention_mask"] = mask[:, :end]
        if "position_ids" in self._accepted:
            context["position_ids"] = (mask[:, :end].cumsum(dim=1) - 1).clamp(min=0)
        return context


def bytes_per_token(model: Any) -> int:
    """The KV cache that one token takes if every layer attends to all of them."""
    config = model.config.get_text_config(decoder=True)
    heads = getattr(config, "num_attention_heads", None) or 1
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    cached_heads = getattr(config, "num_key_value_heads", None) or heads
    return int(2 * config.num_hidden_layers * cached_heads * head_size * model.dtype.itemsize)


def _padded(rows: list[list[int]], device: torch.device, left: bool) -> tuple[Tensor, Tensor | None]:
    """Padding repeats the row's first token, so that a repetition penalty sees nothing new in it."""
    width = max(map(len, rows))
    ids, mask = [], []
    for row in rows:
        gap = width - len(row)
        ids.append(row[:1] * gap + row if left else row + row[:1] * gap)
        mask.append([0] * gap + [1] * len(row) if left else [1] * len(row) + [0] * gap)
    is_padded = min(map(len, rows)) < width
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device) if is_padded else None
