"""Reading an Ollama model's set-up for a check, from a Modelfile or from a server."""

from pathlib import Path

from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, cancellable
from inspector.common.wording import quote
from inspector.tokenizing.gguf_metadata import GgufVocabulary, read_gguf, stop_config_of
from inspector.tokenizing.modelfile import file_named, read_modelfile, shown_modelfile
from inspector.tokenizing.ollama_setup import OllamaSetup


def from_modelfile(name: str) -> OllamaSetup:
    path = Path(name).expanduser()
    modelfile = read_modelfile(path)
    if source := file_named(modelfile.source, path.parent):
        return OllamaSetup(name, modelfile, read_gguf(source))
    why = f"FROM names {quote(modelfile.source)}, which is not a GGUF file here."
    return OllamaSetup(name, modelfile, None, why)


def from_server(model: str, address: str, progress: Progress) -> OllamaSetup:
    """The model is not loaded."""
    from inspector.backends.server.dialects.ollama import Ollama  # imports openai
    from inspector.backends.server.dialects.recognition import recognise
    from inspector.backends.server.endpoint import Endpoint

    endpoint = Endpoint(address)
    with cancellable(lambda: progress(f"Reaching {address}", None)), endpoint.explaining():
        dialect = recognise(endpoint, model)
        if not isinstance(dialect, Ollama):
            raise InspectorError("Of servers, only Ollama shows its model's files. Check the model that it serves.")
        shown, name = dialect.show(with_vocabulary=True), f"{dialect.model}@{address}"
        metadata = {key: value for key, value in (shown.get("model_info") or {}).items() if value is not None}
        if not metadata.get("tokenizer.ggml.tokens"):
            return OllamaSetup(name, shown_modelfile(shown), None, "The server does not show this model's vocabulary.")
        return OllamaSetup(name, shown_modelfile(shown), stop_config_of(GgufVocabulary(metadata), name))
