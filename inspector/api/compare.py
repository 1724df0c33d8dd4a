"""Several models over the same prompts, one model in memory at a time."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from inspector.analysis.compare_models import Behaviour, behaviour
from inspector.api.model import Model, load
from inspector.api.run_setup import RunOptions
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.storage.model_files import Name
from inspector.storage.prompt_files import BUILT_IN
from inspector.trace.batch import Survey
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import several
from inspector.trace.trace import PromptInput


def compare(
    models: Iterable[Name | Model],
    prompts: str | Sequence[PromptInput] = BUILT_IN,
    *,
    answer: str | None = None,
    server: str | None = None,
    progress: Progress = silent,
    **options: Unpack[RunOptions],
) -> list[Behaviour]:
    """How each model stops on these prompts; given an `answer`, each scores it instead of generating.

    A model that fails has its `survey.problem` set, and the others still run. Ctrl+C keeps finished rows.
    """
    chosen = [it if isinstance(it, Model) else ModelChoice.parse(it, server).typed for it in several(models)]
    surveys = [Survey(it.info.choice.typed if isinstance(it, Model) else it, list(several(prompts))) for it in chosen]
    try:
        for model, survey in zip(chosen, surveys, strict=True):
            try:
                loaded = model if isinstance(model, Model) else load(model, progress=progress)
                loaded.survey(survey, answer=answer, progress=progress, **options)
                del loaded  # before the next one loads
            except InspectorError as error:
                survey.problem = str(error)
    except KeyboardInterrupt:
        pass
    return [behaviour(survey) for survey in surveys]
