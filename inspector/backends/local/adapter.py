"""Putting a PEFT adapter on its base model, or merging it in: all of it, or an error."""

import copy
import warnings
from collections import Counter
from itertools import accumulate
from typing import Any

import peft
from peft.tuners.tuners_utils import BaseTunerLayer

from inspector.backends.local.architecture import Architecture
from inspector.backends.local.checkpoint import Checkpoint
from inspector.common.errors import InspectorError, gist
from inspector.common.wording import count

_PREFIX = "base_model.model."


class Adapter:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._name = checkpoint, checkpoint.files.name
        self._folder = str(checkpoint.files.folder)
        if not checkpoint.files.adapter_files():
            raise InspectorError(f"The adapter {self._name} has no adapter_model.safetensors or adapter_model.bin.")
        saved = peft.load_peft_weights(self._folder, device="cpu")
        self._shapes = {key.removeprefix(_PREFIX): tensor.shape for key, tensor in saved.items()}

    @property
    def overwritten(self) -> set[str]:
        """Includes the names of the base's weights that loading replaces, such as saved embeddings and biases."""
        return {key.replace(".base_layer.", ".") for key in self._shapes}

    def check_merges(self) -> None:
        if peft.PeftConfig.from_pretrained(self._folder).is_prompt_learning:
            raise InspectorError(
                f"{self._name} learns a soft prompt. Only adapters that merge into the weights, "
                "such as LoRA, can be traced."
            )

    def trained_through(self) -> Architecture:
        """The class whose layers the adapter's weights name. Its configuration does not say."""
        return max(self._checkpoint.architectures, key=self._weights_with_a_layer)

    def attach_to(self, model: Any) -> Any:
        self._resize_embeddings(model)
        try:
            adapted, report = self._load(model)
        except (KeyError, RuntimeError, ValueError) as error:
            raise self._misfit(gist(error)) from error
        if unused := [key for key in report.unexpected_keys if not self._is_second_copy(key)]:
            raise self._misfit(f"there is no layer for {count(len(unused), 'weight')}, such as {unused[0]}.")
        if missing := report.missing_keys:
            raise self._misfit(f"it lacks {count(len(missing), 'weight')}, such as {missing[0]}.")
        return adapted

    def merge_into(self, model: Any) -> Any:
        adapted = self.attach_to(model)
        _untie_adapted_layers(adapted)
        with warnings.catch_warnings(action="ignore"):  # peft warns of tied layers, which are now apart
            return adapted.merge_and_unload()

    def _load(self, model: Any) -> tuple[Any, Any]:
        """As `PeftModel.from_pretrained` does, but keeping its report of the weights that did not land."""
        config = peft.PeftConfig.from_pretrained(self._folder)
        config.inference_mode = True
        renamed = None if config.is_prompt_learning else getattr(model, "_checkpoint_conversion_mapping", {})
        adapted = peft.MODEL_TYPE_TO_PEFT_MODEL_MAPPING.get(config.task_type, peft.PeftModel)(model, config)
        return adapted, adapted.load_adapter(
            self._folder, "default", key_mapping=renamed, strict_adapter_check="ignore"
        )

    def _is_second_copy(self, key: str) -> bool:
        """PEFT saves resized embeddings that are in `modules_to_save` twice, and reads only one of the two."""
        first = key.removeprefix(_PREFIX).replace(".modules_to_save.", ".")
        return ".modules_to_save." in key and first in self._shapes

    def _misfit(self, cause: str) -> InspectorError:
        return InspectorError(
            f"The adapter {self._name} does not fit its base model, {self._checkpoint.base.name}: {cause}"
        )

    def _weights_with_a_layer(self, architecture: Architecture) -> int:
        layers = {name.rpartition(".")[0] for name in architecture.without_weights().state_dict()}
        return sum(not layers.isdisjoint(accumulate(key.split("."), "{}.{}".format)) for key in self._shapes)

    def _resize_embeddings(self, model: Any) -> None:
        """A fine-tune that adds a turn-end token saves embeddings of another size than its base model's."""
        embeddings = model.get_input_embeddings()
        name = next(name for name, module in model.named_modules() if module is embeddings)
        saved = self._shapes.get(f"{name}.weight") or self._shapes.get(f"{name}.base_layer.weight")
        rows = saved[0] if saved else max(self._checkpoint.vocabulary.size, embeddings.num_embeddings)
        if rows != embeddings.num_embeddings:
            model.resize_token_embeddings(rows, mean_resizing=False)


def _untie_adapted_layers(adapted: Any) -> None:
    """Merging into a weight that two layers share, as tied embeddings do, would change both."""
    users = Counter(weight for _, weight in adapted.named_parameters(remove_duplicate=False))
    for layer in [module.get_base_layer() for module in adapted.modules() if isinstance(module, BaseTunerLayer)]:
        weight = getattr(layer, "weight", None)
        if users[weight] > 1:
            users[weight] -= 1
            layer.weight = copy.deepcopy(weight)
