"""Several models over the same prompts."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from typing import Unpack

from inspector.analysis.compare_models import Comparison
from inspector.api.batches import run_batches
from inspector.api.model import Model, OpenModel, open_model
from inspector.api.run_setup import request_for
from inspector.common.progress import Progress, silent
from inspector.storage.prompt_files import BUILT_IN
from inspector.trace.batch import BatchRecording, BatchRequest
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import AnyPrompt, RunOptions, frozen_prompts
from inspector.trace.settings import several


def compare(
    models: Iterable[str | PathLike[str] | ModelChoice | Model],
    prompts: AnyPrompt | Sequence[AnyPrompt] = BUILT_IN,
    *,
    answer: str | None = None,
    answers: Sequence[str] | None = None,
    server: str | None = None,
    source: str | None = None,
    progress: Progress = silent,
    **options: Unpack[RunOptions],
) -> Comparison:
    """How each model stops on these prompts; given an `answer`, or `answers` with one for each prompt, it scores them.

    A model that fails has its `problem` set, and the others still run. Ctrl+C keeps finished rows.
    """
    given = [it if isinstance(it, Model | ModelChoice) else ModelChoice.parse(it, server) for it in several(models)]
    shared, finished = frozen_prompts(prompts), None if answers is None else several(answers)

    def request(model: Model | ModelChoice) -> BatchRequest:
        choice, label = (model.choice, model.info.choice.typed) if isinstance(model, Model) else (model, model.typed)
        settings = request_for(choice, **options)
        return BatchRequest(
            label=label, settings=settings, prompts=shared, source=source, answer=answer, answers=finished
        )

    return Comparison.of(run_batches([BatchRecording(request(model)) for model in given], in_turn(given), progress))


def in_turn(models: Iterable[Model | ModelChoice]) -> OpenModel:
    """Opens these models one after another, loading only those that are not loaded yet."""
    waiting = iter(models)

    def open_next(choice: ModelChoice, progress: Progress) -> AbstractContextManager[Model]:
        model = next(waiting)
        return nullcontext(model) if isinstance(model, Model) else open_model(model, progress)

    return open_next
