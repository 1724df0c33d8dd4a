"""A model and its KV cache: tokens in, next-token logits out. It knows nothing of sampling or stopping."""

import inspect
from collections import deque
from typing import Any

import torch
from torch import Tensor

from inspector.backends.local.model_quirks import STEPWISE, STEPWISE_AFTER_PREFILL


class Decoder:
    """One batch of rows, from their prefill onwards."""

    def __init__(self, model: Any, prompts: list[list[int]], shared: int = 0) -> None:
        """Shorter prompts are padded after their first `shared` tokens, which then have the same columns in all."""
        self._model = model
        self._device = input_device(model)
        self._accepted = inspect.signature(model.forward).parameters
        self.cache: Any = None
        self._encoded: Tensor | None = None
        self.prompts = prompts
        self.is_stepwise = model.config.model_type in STEPWISE
        """Whether the prompt must take one pass, and each later token another."""
        is_seq2seq = model.config.is_encoder_decoder
        self.ids, self._mask = _padded(prompts, self._device, None if is_seq2seq else shared)
        """What the decoder has been given. For an encoder-decoder that excludes the prompt."""
        if is_seq2seq:
            encoded = model.get_encoder()(input_ids=self.ids, attention_mask=self._mask, return_dict=True)
            self._encoded, self._encoded_class = encoded[0], type(encoded)
            settings = model.generation_config
            start = (
                settings.bos_token_id if settings.decoder_start_token_id is None else settings.decoder_start_token_id
            )
            self.ids = torch.full((len(prompts), 1), start, device=self._device)
        self.prompt_width = self.ids.shape[1]
        """How many columns of `ids` come before the generated tokens."""
        self._cached = 0
        """How many columns of `ids` are in the KV cache."""

    @property
    def device(self) -> torch.device:
        return self._device

    def append(self, tokens: list[list[int]]) -> None:
        self.ids = torch.cat([self.ids, torch.tensor(tokens, dtype=torch.long, device=self._device)], dim=1)

    def cache_ahead(self, size: int) -> bool:
        """Take the next `size` tokens into the KV cache, unless they are the last. Says whether it did."""
        if has_more := self._cached + size < self.ids.shape[1]:
            self._forward(self._cached + size, 1)
        return has_more

    def feed(self, tokens: list[list[int]], logits_to_keep: int = 1) -> Tensor:
        """Append to each row, and return float32 logits [rows, logits_to_keep, vocabulary] for the last positions."""
        self.append(tokens)
        if not (self.is_stepwise or (self._cached and self._model.config.model_type in STEPWISE_AFTER_PREFILL)):
            return self._forward(self.ids.shape[1], logits_to_keep)
        ends = range(max(self.prompt_width, self._cached + 1), self.ids.shape[1] + 1)
        return torch.cat(list(deque((self._forward(end, 1) for end in ends), maxlen=logits_to_keep)), dim=1)

    def select(self, rows: list[int]) -> None:
        """Keep these rows, in this order. Naming a row twice copies it."""
        if rows == list(range(len(self.prompts))):
            return
        index = torch.tensor(rows, device=self._device)
        self.prompts = [self.prompts[row] for row in rows]
        self.ids = self.ids[index]
        self._mask = None if self._mask is None else self._mask[index]
        self._encoded = None if self._encoded is None else self._encoded[index]
        if self.cache is not None:
            self.cache.reorder_cache(index)

    def _forward(self, end: int, logits_to_keep: int) -> Tensor:
        inputs = self._model.prepare_inputs_for_generation(
            self.ids[:, :end],
            next_sequence_length=end - self._cached,
            cache=self.cache,
            use_cache=True,
            is_first_iteration=not self._cached,
            **self._model_arguments(end),
        )
        if "logits_to_keep" in self._accepted:  # set last, because some models overwrite it with 1
            inputs["logits_to_keep"] = logits_to_keep
        logits = self._call_model(inputs, end - self._cached)
        self._cached = 0 if self.cache is None else end
        return logits[:, -logits_to_keep:].to(self._device, torch.float32)

    def _call_model(self, inputs: dict[str, Any], added: int) -> Tensor:
        """Returns the logits, and leaves the `added` tokens in the cache."""
        outputs = self._model(**inputs, return_dict=True)
        self.cache = outputs.get("cache")
        logits: Tensor = outputs.logits
        return logits

    def _model_arguments(self, end: int) -> dict[str, Any]:
        if self._encoded is not None:
            encoded = self._encoded_class(last_hidden_state=self._encoded)
            return {"encoder_outputs": encoded, "attention_mask": self._mask}
        arguments = {}
        mask = torch.ones_like(self.ids)
        if self._mask is not None:
            mask[:, : self.prompt_width] = self._mask
            arguments["attention_mask"] = mask[:, :end]
        if "position_ids" in self._accepted:
            arguments["position_ids"] = (mask[:, :end].cumsum(dim=1) - 1).clamp(min=0)
        return arguments


def input_device(model: Any) -> torch.device:
    """Where inputs go. Offloaded weights are on no device, and accelerate's hooks move the inputs on from here."""
    return next((weight.device for weight in model.parameters() if not weight.is_meta), torch.device("cpu"))


def bytes_per_token(model: Any) -> int:
    """The bytes of KV cache that one token takes, if no layer has a sliding window."""
    config = model.config.get_text_config(decoder=True)
    layers = config.per_layer_config if config.is_heterogeneous else [config] * getattr(config, "num_hidden_layers", 1)
    return int(2 * sum(map(_key_width, layers)) * model.dtype.itemsize)


def _key_width(layer: Any) -> int:
    heads = getattr(layer, "num_attention_heads", None) or 1
    head_size = getattr(layer, "head_dim", None) or getattr(layer, "hidden_size", 0) // heads
    return int((getattr(layer, "num_key_value_heads", None) or heads) * head_size)


def _padded(rows: list[list[int]], device: torch.device, after: int | None) -> tuple[Tensor, Tensor | None]:
    """Padding comes after that many tokens, or last. It repeats the first, so that a penalty sees nothing new in it."""
    width = max(map(len, rows))
    ids, mask = [], []
    for row in rows:
        gap, place = width - len(row), len(row) if after is None else after
        ids.append(row[:place] + row[:1] * gap + row[place:])
        mask.append([1] * place + [0] * gap + [1] * (len(row) - place))
    is_padded = min(map(len, rows)) < width
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device) if is_padded else None
