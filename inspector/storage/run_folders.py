"""A trainer's output folder: its checkpoints in step order."""

import filecmp
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspector.common.errors import InspectorError, gist
from inspector.storage.model_files import ModelFiles

_CHECKPOINT = re.compile(r"checkpoint-([0-9]{1,12})")


class SavedModel(NamedTuple):
    name: str
    step: int | None
    files: ModelFiles


class RunFolder(NamedTuple):
    models: list[SavedModel]
    """Each checkpoint, then the model in the folder itself."""
    tokenizer: ModelFiles | None
    """Where the run keeps one, for the checkpoints that hold none."""
    remarks: list[str]


def read_run_folder(name: str) -> RunFolder:
    try:
        own = ModelFiles(name, Path(name).expanduser())
        inside = sorted(it for it in own.folder.iterdir() if it.is_dir())
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or gist(error)
        raise InspectorError(f"Cannot read the folder {name}: {cause}. Name a trainer's output_dir.") from None
    folders = [ModelFiles(str(Path(name, it.name)), it) for it in inside]
    models = [SavedModel(it.folder.name, step, it) for it in folders if (step := _step_in_name(it)) is not None]
    models.sort(key=lambda it: it.step or 0)
    remarks = []
    if _holds_a_model(own):
        if twin := next((it for it in reversed(models) if _has_same_weights(it.files, own)), None):
            remarks.append(f"The final model has the same weights as {twin.name}.")
        else:
            models.append(SavedModel("final model", _final_step(own, models), own))
    if not models:
        raise InspectorError(f"{name} holds no checkpoint-N folder, and no model. Name a trainer's output_dir.")
    with_tokenizer = [it for it in (own, *(model.files for model in models), *folders) if it.has_tokenizer]
    return RunFolder(models, next(iter(with_tokenizer), None), remarks)


def _step_in_name(files: ModelFiles) -> int | None:
    found = _CHECKPOINT.fullmatch(files.folder.name)
    return int(found[1]) if found else None


def _final_step(files: ModelFiles, checkpoints: list[SavedModel]) -> int | None:
    with suppress(InspectorError):
        step = (files.read_json("trainer_state.json") or {}).get("global_step", _step_in_name(files))
        # A smaller step was left by an earlier run into the same folder.
        if type(step) is int and max((it.step or 0 for it in checkpoints), default=0) <= step < 10**12:
            return step
    return None


def _weights(files: ModelFiles) -> list[Path]:
    return files.adapter_files() or files.weight_files()


def _holds_a_model(files: ModelFiles) -> bool:
    """By its weights, since some trainers write the configuration before training starts."""
    try:
        return bool(_weights(files))
    except InspectorError:  # it is there, and is listed as broken once it fails to load
        return True


def _has_same_weights(one: ModelFiles, other: ModelFiles) -> bool:
    try:
        these, those = _weights(one), _weights(other)
        return len(these) == len(those) and all(map(filecmp.cmp, these, those, [False] * len(these)))
    except (InspectorError, OSError):
        return False
