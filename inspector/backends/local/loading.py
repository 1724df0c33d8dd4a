"""From a model choice to a local back end, in two steps so that a caller can look before the weights are read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inspector.backends.local.checkpoint import Checkpoint, read_checkpoint
from inspector.backends.local.gguf_checkpoint import read_gguf_checkpoint
from inspector.backends.local.local_backend import LocalBackend
from inspector.backends.local.placement import Placement, place
from inspector.backends.local.weights import load_weights
from inspector.common.progress import Progress
from inspector.storage.model_files import GgufFile, locate
from inspector.trace.model_choice import ModelChoice


@dataclass(frozen=True)
class LoadingPlan:
    """A choice with its revision, number type and device resolved."""

    checkpoint: Checkpoint
    placement: Placement
    speedups: bool


def plan_loading(choice: ModelChoice, progress: Progress) -> LoadingPlan:
    files = locate(choice.name, choice.revision, progress)
    if isinstance(files, GgufFile):
        checkpoint: Checkpoint = read_gguf_checkpoint(files, choice.tokenizer, progress)
    else:
        checkpoint = read_checkpoint(files, choice.tokenizer, progress)
    return LoadingPlan(checkpoint, place(checkpoint, choice.dtype, choice.device), choice.speedups)


def load_local(plan: LoadingPlan, progress: Progress, train: Callable[[Any], None] | None = None) -> LocalBackend:
    """`train` may change the network's weights. It runs before the speedups, which leave them untrainable."""
    network, fingerprint = load_weights(plan.checkpoint, plan.placement, progress)
    if train:
        train(network.requires_grad_(True))
        network.requires_grad_(False)
    return LocalBackend(plan.checkpoint, plan.placement, network, plan.speedups, fingerprint)
