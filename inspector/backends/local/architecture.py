"""Which transformers class runs a checkpoint."""

import copy
from typing import Any, NamedTuple

import torch
import transformers
from transformers.models.auto import modeling_auto

from inspector.backends.local.model_quirks import UNSUPPORTED
from inspector.common.errors import InspectorError


class Architecture(NamedTuple):
    model_class: Any
    config: Any

    def without_weights(self) -> Any:
        with torch.device("meta"):
            return self.model_class(copy.deepcopy(self.config))


def architectures(name: str, config: Any) -> list[Architecture]:
    """The classes that can generate from the checkpoint, the one it was saved from first.

    A multimodal checkpoint may have two, because AutoModelForCausalLM loads only its language model.
    """
    saved_as = [kind for saved in config.architectures or () if (kind := getattr(transformers, saved, None))]
    generating = [kind for kind in saved_as if kind.can_generate()]
    mappings = [modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING]
    if not config.is_encoder_decoder:
        mappings += [modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING, modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING]
    listed = [mapping[type(config)] for mapping in reversed(mappings) if type(config) in mapping]
    # BERT has a causal variant that would load, with weights never trained for it.
    if not listed or (saved_as and not generating):
        kind = saved_as[0].__name__ if saved_as else config.model_type
        raise InspectorError(f"{name} is a {kind}, which cannot generate text from a text prompt.")
    check_supported(name, config)
    return [Architecture(kind, _config_for(kind, config)) for kind in dict.fromkeys(generating[:1] + listed)]


def check_supported(name: str, config: Any) -> None:
    if config.model_type in UNSUPPORTED:
        raise InspectorError(f"{name} cannot be traced: {config.model_type} models do not use transformers' KV cache.")


def _config_for(model_class: Any, config: Any) -> Any:
    """As the auto classes choose it."""
    if model_class.config_class is not config.sub_configs.get("text_config"):
        return config
    text_config = copy.deepcopy(config.get_text_config())
    if quantization := getattr(config, "quantization_config", None):
        text_config.quantization_config = quantization
    return text_config
