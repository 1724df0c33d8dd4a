"""Loading a checkpoint's weights, with its adapter merged in."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from transformers.utils import logging

from inspector.backends.local.architecture import Architecture
from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.fingerprint import fingerprint
from inspector.backends.local.gguf_weights import gguf_source
from inspector.backends.local.memory import free_memory
from inspector.backends.local.placement import DTYPES, Placement
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress
from inspector.common.wording import count
from inspector.storage.model_files import GgufFile, ModelFiles


class Weights(NamedTuple):
    network: Any
    fingerprint: str | None


def load_weights(checkpoint: Checkpoint, placement: Placement, progress: Progress) -> Weights:
    name = checkpoint.files.name
    _check_fits(checkpoint, placement)
    checkpoint.base.fetch_weights(progress)
    if checkpoint.files is not checkpoint.base:
        checkpoint.files.fetch_weights(progress)
    try:
        before = _file_states(checkpoint)
        progress(f"Loading {name}", None)
        weights = Weights(_load_network(checkpoint, placement), fingerprint(checkpoint.files, checkpoint.base))
        if _file_states(checkpoint) != before:
            raise InspectorError(f"The weights of {name} changed while it was loading. Try again once they are saved.")
    except OSError as error:
        raise _unloadable(name, error) from error
    return weights


def load_base(checkpoint: Checkpoint, architecture: Architecture, placement: Placement, progress: Progress) -> Any:
    """An adapter's base model, without the adapter."""
    _check_fits(checkpoint, placement)
    checkpoint.base.fetch_weights(progress)
    progress(f"Loading {checkpoint.base.name}", None)
    with explaining_load_failures(checkpoint.base.name):
        return _load_base(checkpoint, architecture, placement).eval().requires_grad_(False)


@contextmanager
def explaining_load_failures(name: str) -> Iterator[None]:
    try:
        yield
    except InspectorError:
        raise
    except Exception as error:  # torch, safetensors and each architecture have their own kinds
        raise _unloadable(name, error) from error


def _check_fits(checkpoint: Checkpoint, placement: Placement) -> None:
    if placement.size > (free := free_memory(placement.device)):
        raise InspectorError(
            f"{checkpoint.files.name} will not fit in memory: it needs {placement.size / 1e9:,.2f} GB, and only "
            f"{free / 1e9:,.2f} GB is free on {placement.device}. {checkpoint.when_too_large('')}".rstrip()
        )


def _file_states(checkpoint: Checkpoint) -> list[tuple[int, int]]:
    states = [path.stat() for path in checkpoint.base.weight_files() + checkpoint.files.adapter_files()]
    return [(state.st_size, state.st_mtime_ns) for state in states]


def _load_network(checkpoint: Checkpoint, placement: Placement) -> Any:
    with explaining_load_failures(checkpoint.files.name):
        if checkpoint.files.is_adapter:
            from inspector.backends.local.adapter import Adapter  # peft is slow to import

            adapter = Adapter(checkpoint)
            adapter.check_merges()
            network = adapter.merge_into(_load_base(checkpoint, adapter.trained_through(), placement))
        else:
            network = _load_base(checkpoint, checkpoint.architectures[0], placement)
    return network.eval().requires_grad_(False)


def _load_base(checkpoint: Checkpoint, architecture: Architecture, placement: Placement) -> Any:
    """No file is memory-mapped: the model would change with it, and the process would die if it were truncated."""
    logging.disable_progress_bar()  # `progress` reports instead
    with ExitStack() as open_files:
        # A quantiser may need the files' metadata. `disable_mmap` holds a whole file in memory beside its tensors.
        folder = checkpoint.base.folder if placement.is_quantised else None
        if isinstance(checkpoint.base, GgufFile):
            folder, source = gguf_source(checkpoint.base, architecture, DTYPES[placement.dtype])
        else:
            source = {"state_dict": None if folder else _read_tensors(checkpoint.base, open_files)}
        network, report = architecture.model_class.from_pretrained(
            folder,
            **source,
            disable_mmap=True,
            config=architecture.config,
            generation_config=checkpoint.generation,
            dtype=DTYPES[placement.dtype],
            device_map=placement.device,
            trust_remote_code=False,
            use_kernels=False,  # by default, transformers downloads layers' code from the hub and runs it
            weights_only=True,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):
        raise InspectorError(
            f"{checkpoint.files.name} lacks {count(len(missing), 'weight')} that it needs to generate text, such as "
            f"{missing[0]}. They would be random, and so would its output."
        )
    return network


def _read_tensors(files: ModelFiles, open_files: ExitStack) -> dict[str, Any]:
    """Safetensors are read one by one as transformers asks for them, so none is in memory twice."""
    if not (paths := files.weight_files()):
        raise _unloadable(files.name, "it has no model.safetensors or pytorch_model.bin.")
    tensors: dict[str, Any] = {}
    for path in paths:
        if path.suffix == ".safetensors":
            file = open_files.enter_context(safe_open(path, "pt", backend="pread"))
            tensors |= {key: file.get_slice(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
        else:
            tensors |= torch.load(path, map_location="cpu", weights_only=True, mmap=False)
    return tensors


def _unloadable(name: str, cause: object) -> InspectorError:
    return InspectorError(f"The weights of {name} cannot be loaded: {gist(cause)}")
