"""A transformers model in this process."""

from inspector.backends.interface import Backend, Loader
from inspector.common.progress import Progress
from inspector.trace.model_choice import ModelChoice


def _load(choice: ModelChoice, progress: Progress) -> Backend:
    from inspector.tokenizing.template_process import start_ahead

    start_ahead()
    from inspector.backends.local.loading import load_local, plan_loading  # imports torch

    return load_local(plan_loading(choice, progress), progress)


LOADER = Loader(takes=lambda choice: True, load=_load, in_process=True)
