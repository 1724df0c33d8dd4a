"""Decoding through PEFT's own forward(), for adapters that change a model's inputs, as prompt tuning does."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from inspector.backends.local.decoder import Decoder
from inspector.backends.local.speedups.switch import NoSpeedups
from inspector.trace.recording import Recording


def changes_inputs(adapter_config: Any) -> bool:
    """Whether the adapter acts in PEFT's forward(), and not only inside the model's layers."""
    is_invoked_by_tokens = getattr(adapter_config, "alora_invocation_tokens", None)
    return bool(adapter_config.is_prompt_learning or is_invoked_by_tokens or adapter_config.peft_type == "XLORA")


class Uncached(NoSpeedups):
    def __init__(self, network: Any, peft_model: Any) -> None:
        super().__init__(network)
        self._peft_model = peft_model

    def decoder(self, prompts: list[list[int]], rows: Sequence[Recording] = ()) -> Decoder:
        return _UncachedDecoder(self._network, self._peft_model, prompts)


class _UncachedDecoder(Decoder):
    """Each step reads each row whole and alone: virtual tokens would shift both a KV cache and any padding."""

    def __init__(self, network: Any, peft_model: Any, prompts: list[list[int]]) -> None:
        super().__init__(network, prompts)
        self._peft_model = peft_model

    def _forward(self, end: int, logits_to_keep: int) -> Tensor:
        logits = []
        for row, prompt in enumerate(self.prompts):
            if self._model.config.is_encoder_decoder:
                ids = torch.tensor([prompt], device=self.device)
                inputs = {"decoder_input_ids": self.ids[[row], :end]}
            else:
                ids, inputs = self.ids[[row], self.prompt_width - len(prompt) : end], {}
            outputs = self._peft_model(input_ids=ids, attention_mask=torch.ones_like(ids), return_dict=True, **inputs)
            logits.append(outputs.logits[:, -logits_to_keep:].to(self.device, torch.float32, copy=True))
        return torch.cat(logits)
