"""A `Model` over a transformers model that the caller has already loaded."""

from typing import TYPE_CHECKING, Any

from inspector.api.model import Model
from inspector.trace.model_choice import ModelChoice

if TYPE_CHECKING:
    from inspector.backends.local.wrapped_backend import WrappedBackend


def wrap(model: Any, tokenizer: Any, *, name: str | None = None, speedups: bool = True) -> Model:
    """Trace this very object, as it is at each call. It is not copied, and is left as it was."""
    from inspector.backends.local.wrapped_backend import WrappedBackend  # imports torch

    backend = WrappedBackend(model, tokenizer, name, speedups)
    return _WrappedModel(backend, choice=ModelChoice(backend.info.name, speedups=speedups))


class _WrappedModel(Model):
    backend: "WrappedBackend"

    def _refresh(self) -> None:
        self.backend.refresh()
