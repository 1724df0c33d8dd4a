"""Skipping the Python that torch runs around each module, which takes several percent of a small model's step."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

# Set by `Module.compile`. When it is there, `Module.__call__` calls it and looks for no hooks.
_CALL_OVERRIDE = "_compiled_call_impl"


def expose_attributes(network: nn.Module) -> None:
    """Copy children and weights into each module's `__dict__`, so that reading them skips `Module.__getattr__`."""
    for module in network.modules():
        vars(module).update([*module.named_children(), *module.named_parameters(recurse=False)])


class DirectCalls:
    """Sends calls straight to each module's `forward`, for one pass at a time.

    Left in place, that would silence hooks added later, and each module would refer to itself and so outlive its
    last user until the next garbage collection.
    """

    def __init__(self, network: nn.Module) -> None:
        self._modules = [(module, vars(module)) for module in network.modules()]

    @contextmanager
    def unless_hooked(self) -> Iterator[None]:
        """One hook anywhere turns it off everywhere, because a hook may register others during the pass."""
        modules = [] if self._is_hooked() else self._modules
        try:
            for module, attributes in modules:
                attributes[_CALL_OVERRIDE] = module.forward
            yield
        finally:
            for _, attributes in modules:
                attributes.pop(_CALL_OVERRIDE, None)

    def _is_hooked(self) -> bool:
        return bool(nn.modules.module._has_any_global_hook()) or any(
            attributes["_forward_hooks"] or attributes["_forward_pre_hooks"] or _CALL_OVERRIDE in attributes
            for _, attributes in self._modules
        )
