"""The list of back ends. Importing it loads neither torch, transformers nor openai."""

from inspector.backends import local, server
from inspector.backends.interface import Backend, Loader
from inspector.common.progress import Progress
from inspector.trace.model_choice import ModelChoice

# The first that takes a choice loads it. `local` takes whatever is left, so it comes last.
_LOADERS = (server.LOADER, local.LOADER)


def load_backend(choice: ModelChoice, progress: Progress) -> Backend:
    return _loader_for(choice).load(choice, progress)


def runs_in_process(choice: ModelChoice) -> bool:
    return _loader_for(choice).in_process


def _loader_for(choice: ModelChoice) -> Loader:
    return next(loader for loader in _LOADERS if loader.takes(choice))
