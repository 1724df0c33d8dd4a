"""Tracing through an OpenAI-compatible server. Nothing here imports torch or transformers."""

from inspector.backends.interface import Backend, Loader
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, cancellable
from inspector.trace.model_choice import ModelChoice


def _load(choice: ModelChoice, progress: Progress) -> Backend:
    if any(option is not None for option in (choice.revision, choice.dtype, choice.device, choice.tokenizer)):
        raise InspectorError("A server chooses its own revision, number type, device and tokenizer. Leave them out.")
    from inspector.backends.server.server_backend import ServerBackend  # imports openai

    assert choice.server
    with cancellable(lambda: progress(f"Reaching {choice.server}", None)):
        return ServerBackend(choice.name, choice.server)


LOADER = Loader(takes=lambda choice: bool(choice.server), load=_load, in_process=False)
