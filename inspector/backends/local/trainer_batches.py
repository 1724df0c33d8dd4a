"""The sequences that a live trainer would feed its model, read from a copy so that its training does not change."""

import copy
import random
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import IterableDataset

from inspector.common.errors import InspectorError, gist

_IGNORED = torch.nn.CrossEntropyLoss().ignore_index
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
# Neither the order of rows nor who loads them changes a label, and in order a row can be named.
_LOADER_SETTINGS = {
    "train_sampling_strategy": "sequential",
    "dataloader_drop_last": False,
    "dataloader_num_workers": 0,
    "dataloader_persistent_workers": False,
    "dataloader_prefetch_factor": None,
    "dataloader_multiprocessing_context": None,
    "dataloader_pin_memory": False,
}


class FedSequence(NamedTuple):
    """One row of a batch without its padding, or one of the sequences packed into a row."""

    ids: list[int]
    labels: list[int]


@contextmanager
def random_state_kept() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def is_stream(dataset: Any) -> bool:
    return isinstance(dataset, IterableDataset) or not isinstance(dataset, Sized)


def is_dpo(trainer: Any) -> bool:
    return any(kind.__name__ == "DPOTrainer" for kind in type(trainer).__mro__)


def is_encoder_decoder(trainer: Any) -> bool:
    return bool(getattr(getattr(trainer.model, "config", None), "is_encoder_decoder", False))


def fed_sequences(trainer: Any, tokenizer: Any) -> Iterator[FedSequence]:
    """In the dataset's order. Loading draws random numbers, so read them inside `random_state_kept`."""
    for batch in _batches(trainer, tokenizer):
        labels = _labels(batch, trainer)
        if is_encoder_decoder(trainer):
            yield from map(_target, labels)
            continue
        ids, masks, positions = (_rows(batch, name) for name in ("input_ids", "attention_mask", "position_ids"))
        if not ids or len(ids[0]) != len(labels[0]):
            raise InspectorError("The trainer's batches do not have one label for each of their input_ids.")
        for row, own in enumerate(labels):
            mask = masks[row] if len(masks) == len(ids) else [1] * len(own)
            restarts = positions[row] if len(positions) == len(ids) else []
            yield from _sequences(ids[row], own, mask, restarts, tokenizer.eos_token_id)


def _batches(trainer: Any, tokenizer: Any) -> Iterator[Any]:
    try:
        loader = copy.copy(_copy_of(trainer, tokenizer).get_train_dataloader())
        collate = loader.collate_fn
        loader.collate_fn = lambda rows: collate(copy.deepcopy(rows))  # some collators pad rows in place
        yield from loader
    except InspectorError:
        raise
    except Exception as error:  # the dataset and the collator are the caller's code
        raise InspectorError(f"The trainer cannot make a batch, so training would fail: {gist(error)}") from error


def _copy_of(trainer: Any, tokenizer: Any) -> Any:
    """Shares the model, and nothing that making batches changes."""
    twin = copy.copy(trainer)
    twin.args = copy.copy(trainer.args)
    vars(twin.args).update(_LOADER_SETTINGS)
    # Accelerate would keep the loader for its checkpoints, shard it, and wait for the other processes.
    twin.accelerator = copy.copy(trainer.accelerator)
    twin.accelerator.prepare = twin.accelerator.prepare_data_loader = lambda loader, **_: loader
    twin.data_collator = _with_own_generators(trainer.data_collator)
    if not isinstance(trainer.train_dataset, IterableDataset):
        twin.train_dataset = _with_own_generators(trainer.train_dataset)
        return twin
    try:
        shared = {id(it): it for it in (trainer, trainer.model, tokenizer)}
        twin.train_dataset = copy.deepcopy(trainer.train_dataset, shared)
    except Exception as error:  # copying runs the dataset's own code
        raise InspectorError(
            f"The trainer's stream cannot be copied, and reading it might use up its rows: {gist(error)}"
        ) from error
    return twin


def _with_own_generators(original: Any) -> Any:
    """A shallow copy, since a dataset may be huge and a collator may hold the model."""
    twin = copy.copy(original)
    for name, value in getattr(original, "__dict__", {}).items():
        if isinstance(value, _GENERATORS) and not isinstance(value, random.SystemRandom) and twin is not original:
            vars(twin)[name] = copy.deepcopy(value)
    return twin


def _labels(batch: Any, trainer: Any) -> list[list[int]]:
    if is_dpo(trainer) and (masks := _rows(batch, "completion_mask")):
        chosen = zip(_rows(batch, "input_ids"), masks[: len(masks) // 2], strict=False)  # the rejected come second
        return [[it if kept else _IGNORED for it, kept in zip(*row, strict=True)] for row in chosen]
    if labels := _rows(batch, "labels"):
        return labels
    raise InspectorError(
        f"The batches of this {type(trainer).__name__} have no labels for their tokens. "
        "An audit reads supervised fine-tuning, and the chosen answers of a DPOTrainer."
    )


def _rows(batch: Any, name: str) -> list[list[int]]:
    """Empty unless the batch has this as a matrix."""
    value = batch.get(name) if isinstance(batch, Mapping) else None
    return list(value.tolist()) if value is not None and getattr(value, "ndim", 0) == 2 else []


def _target(labels: list[int]) -> FedSequence:
    """A decoder's tokens are its labels, so a masked one cannot be told from padding."""
    learned = [label for label in labels if label != _IGNORED]
    return FedSequence(learned, learned)


def _sequences(
    ids: list[int], labels: list[int], mask: list[int], positions: list[int], eos_id: int | None
) -> Iterator[FedSequence]:
    attended = [index for index, bit in enumerate(mask) if bit]
    if not attended:
        return
    start, end = attended[0], attended[-1] + 1
    if labels[end : end + 1] == [eos_id] and ids[end - 1] != eos_id:
        end += 1  # padding with EOS that is left in the loss does teach stopping
    restarts = [index for index in attended[1:] if positions and positions[index] == 0]
    for first, last in pairwise([start, *restarts, end]):
        is_padding = restarts and len(set(ids[first:last])) == 1 and set(labels[first:last]) == {_IGNORED}
        if not is_padding:
            yield FedSequence(ids[first:last], labels[first:last])
