"""Loading a checkpoint's weights, with its adapter merged in."""

from typing import Any

from transformers.utils import logging

from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.memory import free_memory
from inspector.backends.local.placement import DTYPES, Placement
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress
from inspector.common.wording import count


def load_weights(checkpoint: Checkpoint, placement: Placement, progress: Progress) -> Any:
    name = checkpoint.files.name
    if placement.size > (free := free_memory(placement.device)):
        raise InspectorError(
            f"{name} will not fit in memory: it needs {placement.size / 1e9:,.2f} GB, and only "
            f"{free / 1e9:,.2f} GB is free on {placement.device}."
        )
    checkpoint.base.fetch_weights(progress)
    if checkpoint.files is not checkpoint.base:
        checkpoint.files.fetch_weights(progress)
    progress(f"Loading {name}", None)
    logging.disable_progress_bar()  # `progress` reports instead
    try:
        model, report = checkpoint.model_class.from_pretrained(
            checkpoint.base.folder,
            config=checkpoint.config,
            generation_config=checkpoint.generation,
            dtype=DTYPES[placement.dtype],
            device_map=placement.device,
            trust_remote_code=False,
            use_kernels=False,  # by default, transformers downloads layers' code from the hub and runs it
            weights_only=True,
            output_loading_info=True,
        )
        if checkpoint.files is not checkpoint.base:
            model = _merge_adapter(model, checkpoint)
    except InspectorError:
        raise
    except Exception as error:  # torch, safetensors and each architecture have their own kinds
        raise InspectorError(f"The weights of {name} cannot be loaded: {gist(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InspectorError(
            f"{name} lacks {count(len(missing), 'weight')} that it needs to generate text, such as {missing[0]}. "
            "They would be random, and so would its output."
        )
    return model.eval().requires_grad_(False)


def _merge_adapter(model: Any, checkpoint: Checkpoint) -> Any:
    import peft  # slow to import, and most models have no adapter

    folder = str(checkpoint.files.folder)
    if peft.PeftConfig.from_pretrained(folder).is_prompt_learning:
        raise InspectorError(
            f"{checkpoint.files.name} learns a soft prompt. Only adapters that merge into the weights, "
            "such as LoRA, can be traced."
        )
    # A fine-tune that adds a turn-end token saves embeddings of another size than its base model's.
    saved = peft.load_peft_weights(folder, device="cpu")
    embedding = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    whole = (f"{embedding}.weight", f"{embedding}.base_layer.weight")
    rows = next((len(tensor) for key, tensor in saved.items() if key.endswith(whole)), None)
    rows = rows or max(checkpoint.vocabulary.size, model.get_input_embeddings().num_embeddings)
    model.resize_token_embeddings(rows, mean_resizing=False)
    return peft.PeftModel.from_pretrained(model, folder).merge_and_unload()
