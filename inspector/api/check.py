"""The model check, which may need weights as well as files."""

from collections.abc import Iterable
from dataclasses import replace

from inspector.analysis.check_model import CheckRequest, ModelCheck, check_config
from inspector.analysis.check_ollama import check_ollama
from inspector.analysis.check_weights import with_weights, with_weights_skipped
from inspector.api.model import OpenModel, open_model
from inspector.backends.registry import runs_in_process
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.findings.registry import known_codes
from inspector.storage.model_files import Name, base_of, locate
from inspector.tokenizing.modelfile import is_modelfile
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_config_files import read_stop_config
from inspector.trace.model_choice import ModelChoice
from inspector.trace.result import Status


def check(
    name: Name,
    *,
    revision: str | None = None,
    weights: bool = False,
    ignore: str | Iterable[str] = (),
    progress: Progress = silent,
) -> ModelCheck:
    """Faults in the stop set-up of a hub model, a folder, a GGUF file, a Modelfile or Ollama's `NAME@URL`.

    Only `weights=True` fetches weights.
    """
    request = CheckRequest(ModelChoice.parse(name, revision=revision), weights, known_codes(ignore))
    result = run_check(request, progress=progress)
    if result.problem:
        raise InspectorError(result.problem, partial=result)
    if result.status is Status.CANCELLED:
        raise KeyboardInterrupt
    return result


def run_check(request: CheckRequest, open_model: OpenModel = open_model, progress: Progress = silent) -> ModelCheck:
    """If the weights fail or are cancelled, the result of checking the files is returned with that status."""
    if not runs_in_process(request.model) or is_modelfile(request.model.name):
        return _check_ollama(request, progress)
    config = _read_config(request.model, progress)
    result = check_config(request, config)
    if not request.weights:
        return result
    if not result.turn_end:
        return with_weights_skipped(result)
    try:
        with open_model(request.model, progress) as model:
            return with_weights(result, config, model.score, progress)
    except InspectorError as error:
        return replace(result, status=Status.FAILED, problem=str(error))
    except KeyboardInterrupt:
        return replace(result, status=Status.CANCELLED)


def _check_ollama(request: CheckRequest, progress: Progress) -> ModelCheck:
    from inspector.api.ollama_models import from_modelfile, from_server  # imports gguf

    model = request.model
    if request.weights or model.revision:
        raise InspectorError("A server or a Modelfile has no revision, and its weights cannot be scored.")
    setup = from_server(model.name, model.server, progress) if model.server else from_modelfile(model.name)
    return check_ollama(request, setup)


def _read_config(choice: ModelChoice, progress: Progress) -> StopConfig:
    files = locate(choice.name, choice.revision, progress)
    return read_stop_config(files, base_of(files, progress))
