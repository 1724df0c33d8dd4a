"""Running a model that its owner goes on using, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

# A quantised layer from another library may repack its weights on first use, and must remember that it has.
_RESTORED_LIBRARIES = ("torch.nn.", "transformers.models.", "transformers_modules.")
# Turned off wherever a module has them. With the second, bitsandbytes repacks 4-bit weights in place in eval mode.
_FLAGS = ("training", "support_avx512bf16_for_cpu")

_Table = dict[Any, Any]


@contextmanager
def borrowed(network: nn.Module) -> Iterator[None]:
    """The network in eval mode and uncompiled. Its flags, hooks and buffers, and the random state, are put back."""
    saved = [(table, table.copy()) for module in network.modules() for table in _tables(module)]
    flags = [(vars(it), name, vars(it)[name]) for it in network.modules() for name in _FLAGS if name in vars(it)]
    gpus = {weight.device.index for weight in network.parameters() if weight.is_cuda}
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(sorted(gpus), device_type="cuda"))
        stack.enter_context(torch.compiler.set_stance("force_eager"))  # or each new length would be compiled
        # A cast that autocast caches without gradients would be reused by the next training step.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        try:
            for attributes, name, _ in flags:
                attributes[name] = False  # not eval(), which some layers override to merge their weights
            yield
        finally:
            try:
                _restore(saved, flags)
            except KeyboardInterrupt:
                _restore(saved, flags)
                raise


def _tables(module: nn.Module) -> list[_Table]:
    """What a forward pass may write to: dynamic RoPE replaces buffers, and offloading replaces parameters."""
    hooks: list[_Table] = [module._forward_hooks, module._forward_pre_hooks]
    if not type(module).__module__.startswith(_RESTORED_LIBRARIES):
        return hooks
    return [*hooks, vars(module), module._parameters, module._buffers]


def _restore(saved: list[tuple[_Table, _Table]], flags: list[tuple[_Table, str, bool]]) -> None:
    for table, before in saved:
        table.update(before)
        for added in table.keys() - before.keys():
            del table[added]
    for attributes, name, value in flags:
        attributes[name] = value
