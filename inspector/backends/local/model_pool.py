"""One copy of each model for all visitors, within a memory budget."""

import gc
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from inspector.backends.local.loading import LoadingPlan, load_local, plan_loading
from inspector.backends.local.local_backend import LocalBackend
from inspector.backends.local.memory import memory_budget, release_freed_memory
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.storage.model_files import last_changed
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo


class _Request(NamedTuple):
    """A choice as it was made, and when its folder last changed."""

    choice: ModelChoice
    changed: int


class _Weights(NamedTuple):
    """What a request resolves to. Requests that agree on this share one copy."""

    name: str
    commit: str | None
    changed: int
    base: str
    base_changed: int
    dtype: str
    device: torch.device
    speedups: bool

    @property
    def is_current(self) -> bool:
        """An adapter's base model may be saved over, which its request does not show."""
        return last_changed(self.base) == self.base_changed


@dataclass
class _Copy:
    size: int
    backends: dict[_Request, LocalBackend] = field(default_factory=dict)
    """They differ at most in their tokenizer."""


class Pool:
    def __init__(self) -> None:
        self._copies: dict[_Weights, _Copy] = {}  # least recently used first
        self._users: Counter[_Request] = Counter()
        self._state = threading.Lock()
        self._loading = threading.Lock()

    def choice_of(self, model: ModelInfo) -> ModelChoice | None:
        """How to ask for the model that made a trace, if it is still loaded. Other speedups serve as a second best."""
        with self._state:
            current = [copy for weights, copy in self._copies.items() if weights.is_current]
            loaded = [(request, it.info) for copy in current for request, it in copy.backends.items()]
        loaded.sort(key=lambda pair: pair[1].speedups != model.speedups)
        same = (request for request, info in loaded if replace(info, speedups=model.speedups) == model)
        return next((request.choice for request in same if request == _request(request.choice)), None)

    @contextmanager
    def use(self, choice: ModelChoice, progress: Progress) -> Iterator[LocalBackend]:
        """The model, loaded if need be, and safe from eviction until the block ends."""
        request = _request(choice)
        with self._state:
            self._users[request] += 1
        try:
            yield self._find(request) or self._load(request, progress)
        finally:
            with self._state:
                self._users -= Counter([request])

    def _find(self, request: _Request) -> LocalBackend | None:
        with self._state:
            serving = (weights for weights, copy in self._copies.items() if request in copy.backends)
            weights = next((weights for weights in serving if weights.is_current), None)
            if weights is None:
                return None
            self._copies[weights] = self._copies.pop(weights)  # now the most recently used
            return self._copies[weights].backends[request]

    def _load(self, request: _Request, progress: Progress) -> LocalBackend:
        while not self._loading.acquire(timeout=0.2):
            progress("Waiting for another model to load", None)
        try:
            return self._find(request) or self._add(request, progress)
        finally:
            self._loading.release()

    def _add(self, request: _Request, progress: Progress) -> LocalBackend:
        """Runs under `_loading`, so no other thread adds or evicts a copy meanwhile."""
        plan = plan_loading(request.choice, progress)
        weights = _weights(plan, request.changed)
        with self._state:
            copy = self._copies.get(weights)
        if copy:
            by_tokenizer = {backend.info.tokenizer: backend for backend in copy.backends.values()}
            backend = by_tokenizer.get(plan.checkpoint.swapped_tokenizer)
            backend = backend or next(iter(by_tokenizer.values())).with_tokenizer_of(plan.checkpoint)
        else:
            self._make_room(weights, plan.placement.size)
            copy, backend = _Copy(plan.placement.size), load_local(plan, progress)
        with self._state:
            copy.backends[request] = backend
            self._copies.pop(weights, None)
            self._copies[weights] = copy
        return backend

    def _make_room(self, wanted: _Weights, size: int) -> None:
        spare = memory_budget(wanted.device) - size
        with self._state:
            sizes = {weights: copy.size for weights, copy in self._copies.items() if weights.device == wanted.device}
            idle = [weights for weights in sizes if self._users.keys().isdisjoint(self._copies[weights].backends)]
            if sum(size for weights, size in sizes.items() if weights not in idle) > spare:
                raise InspectorError(
                    f"{wanted.name} will not fit in memory beside the models that are running. "
                    "Try again when they finish."
                )
            if sum(sizes.values()) <= spare:
                return
            while sum(sizes.values()) > spare:
                oldest = idle.pop(0)
                del self._copies[oldest], sizes[oldest]
        gc.collect()  # the traceback of a failed run may still refer to an evicted model
        release_freed_memory()


def _request(choice: ModelChoice) -> _Request:
    return _Request(choice, last_changed(choice.name))


def _weights(plan: LoadingPlan, changed: int) -> _Weights:
    files, base, placement = plan.checkpoint.files, plan.checkpoint.base.name, plan.placement
    device = torch.empty(0, device=placement.device).device  # resolves "cuda" to "cuda:0"
    return _Weights(files.name, files.commit, changed, base, last_changed(base), placement.dtype, device, plan.speedups)
