"""The model check, which may need weights as well as files."""

from functools import cache

from inspector.analysis.check_model import ModelCheck, check_files
from inspector.analysis.check_weights import with_weights
from inspector.api.model import load
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.storage.model_files import Name


def check(name: Name, *, revision: str | None = None, weights: bool = False, progress: Progress = silent) -> ModelCheck:
    """Faults in the stop set-up of a hub model, a folder or a GGUF file. Only `weights=True` fetches weights."""
    if weights and str(name).lower().endswith(".gguf"):
        raise InspectorError("The weights of a GGUF file cannot be scored. Check the model that it was made from.")
    result = check_files(name, revision, progress)
    model = cache(lambda: load(name, revision=revision, progress=progress))
    return with_weights(result, lambda prompt, reply: model().score(prompt, reply)) if weights else result
