"""One copy of each model for all visitors, within a memory budget."""

import gc
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from typing import NamedTuple

from inspector.backends.local.checkpoint import read_checkpoint
from inspector.backends.local.local_backend import LocalBackend
from inspector.backends.local.memory import memory_budget, release_freed_memory
from inspector.backends.local.placement import Placement, place
from inspector.backends.local.weights import load_weights
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.storage.model_files import last_changed
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo


class _Key(NamedTuple):
    choice: ModelChoice
    changed: int


class Pool:
    def __init__(self) -> None:
        self._loaded: dict[_Key, LocalBackend] = {}  # least recently used first
        self._users: Counter[_Key] = Counter()
        self._state = threading.Lock()
        self._loading = threading.Lock()

    def choice_of(self, model: ModelInfo) -> ModelChoice | None:
        """How to ask for the model that made a trace, if it is still loaded."""
        with self._state:
            same = [key for key, backend in self._loaded.items() if backend.info == model]
        return next((key.choice for key in same if key == _key(key.choice)), None)

    @contextmanager
    def use(self, choice: ModelChoice, progress: Progress) -> Iterator[LocalBackend]:
        """The model, loaded if need be, and safe from eviction until the block ends."""
        key = _key(choice)
        with self._state:
            self._users[key] += 1
            if backend := self._loaded.pop(key, None):
                self._loaded[key] = backend
        try:
            yield backend or self._load(key, progress)
        finally:
            with self._state:
                self._users -= Counter([key])

    def _load(self, key: _Key, progress: Progress) -> LocalBackend:
        while not self._loading.acquire(timeout=0.2):
            progress("Waiting for another model to load", None)
        try:
            if key not in self._loaded:
                name, revision, dtype, device, tokenizer, *_ = astuple(key.choice)
                checkpoint = read_checkpoint(name, revision, tokenizer, progress)
                if twin := self._same_weights(key):
                    backend = twin.with_tokenizer_of(checkpoint)
                else:
                    placement = place(checkpoint, dtype, device)
                    self._make_room(name, placement)
                    backend = LocalBackend(checkpoint, placement, load_weights(checkpoint, placement, progress))
                with self._state:
                    self._loaded[key] = backend
            return self._loaded[key]
        finally:
            self._loading.release()

    def _same_weights(self, key: _Key) -> LocalBackend | None:
        with self._state:
            loaded = {(replace(it.choice, tokenizer=None), it.changed): backend for it, backend in self._loaded.items()}
        return loaded.get((replace(key.choice, tokenizer=None), key.changed))

    def _make_room(self, name: str, placement: Placement) -> None:
        spare = memory_budget(placement.device) - placement.size
        with self._state:
            sizes = {
                key: it.placement.size for key, it in self._loaded.items() if it.placement.device == placement.device
            }
            idle = [key for key in sizes if not self._users[key]]
            if sum(size for key, size in sizes.items() if key not in idle) > spare:
                raise InspectorError(
                    f"{name} will not fit in memory beside the models that are running. Try again when they finish."
                )
            if sum(sizes.values()) <= spare:
                return
            while sum(sizes.values()) > spare:
                del self._loaded[idle[0]], sizes[idle.pop(0)]
        gc.collect()
        release_freed_memory()


def _key(choice: ModelChoice) -> _Key:
    return _Key(choice, last_changed(choice.name))
