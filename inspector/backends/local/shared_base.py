"""One loaded base model under each of many PEFT adapters in turn."""

import copy
import gc
from collections.abc import Collection
from itertools import chain
from typing import Any

from torch import nn

from inspector.backends.local.adapter import Adapter
from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.live_fingerprint import live_fingerprint
from inspector.backends.local.placement import place
from inspector.backends.local.weights import explaining_load_failures, load_base
from inspector.common.progress import Progress
from inspector.trace.model_choice import ModelChoice


class SharedBase:
    """Each adapter gets layers of its own over the same weights, since PEFT's `unload` does not undo all it did."""

    def __init__(self, choice: ModelChoice, progress: Progress) -> None:
        self._choice, self._progress = choice, progress
        self._network: Any = None
        self._loaded: object = None
        self._fingerprint = ""

    def under(self, checkpoint: Checkpoint, with_adapter: bool = True) -> Any:
        """The checkpoint's base with its adapter on it, not merged. It is good until the next call."""
        with explaining_load_failures(checkpoint.files.name):
            adapter = Adapter(checkpoint)
            gc.collect()  # PEFT's layers refer to each other, so the last adapter would stay in memory
            network = _sharing_weights(self._base(checkpoint, adapter), adapter.overwritten)
            if not with_adapter:
                return network
            network.generation_config = checkpoint.generation
            return adapter.attach_to(network).eval()

    def release(self) -> None:
        self._network = self._loaded = None

    def _base(self, checkpoint: Checkpoint, adapter: Adapter) -> Any:
        architecture = adapter.trained_through()
        wanted = (checkpoint.base.folder, architecture.model_class)
        # Some kinds of adapter write into the base's weights as they load.
        if wanted != self._loaded or live_fingerprint(self._network) != self._fingerprint:
            self.release()
            placement = place(checkpoint, self._choice.dtype, self._choice.device)
            self._network = load_base(checkpoint, architecture, placement, self._progress)
            self._loaded, self._fingerprint = wanted, live_fingerprint(self._network)
        return self._network


def _sharing_weights(network: nn.Module, copied: Collection[str]) -> Any:
    """A copy whose tensors are the network's own, apart from the named ones."""
    named = list(chain(network.named_parameters(remove_duplicate=False), network.named_buffers()))
    own = {id(weight) for name, weight in named if name in copied}
    # A new Parameter, so that resizing embeddings or setting `.data` leaves the network's alone.
    shared = {
        id(weight): nn.Parameter(weight.detach(), requires_grad=False) if type(weight) is nn.Parameter else weight
        for _, weight in named
        if id(weight) not in own
    }
    return copy.deepcopy(network, shared)
