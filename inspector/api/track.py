"""EOS's probability at the end of finished answers, at each checkpoint of a training run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import PurePath
from typing import Any

from inspector.analysis.readiness import answer_end
from inspector.analysis.tracking.tracking_result import ScoredCheckpoint, Tracking, TrackRequest
from inspector.api.model import Model
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.storage.answer_files import AnswerFile, AnyAnswers, read_answers
from inspector.storage.run_folders import read_run_folder
from inspector.tokenizing.prompt_encoding import plain_template_args
from inspector.trace.model_choice import ModelChoice
from inspector.trace.result import Status


def track(
    folder: str | PathLike[str],
    answers: AnyAnswers | AnswerFile,
    *,
    base: str | PathLike[str] | None = None,
    tokenizer: str | PathLike[str] | None = None,
    chat: bool | None = None,
    template_args: Mapping[str, Any] | None = None,
    dtype: Any = None,
    device: Any = None,
    progress: Progress = silent,
) -> Tracking:
    """Score the answers at each checkpoint in a trainer's output folder, and say where EOS's probability fell.

    `base` is the model that the run started from, and `tokenizer` serves checkpoints that hold none. A broken
    checkpoint has its `problem` set, and the others are still read. Ctrl+C keeps the finished ones.
    """
    choice = ModelChoice.parse(folder, dtype=dtype, device=device, tokenizer=tokenizer)
    if choice.server or not choice.name or (base is not None and ModelChoice.parse(base).server):
        raise InspectorError("Tracking reads weights on this machine. Name a trainer's output_dir, and no server.")
    request = track_request(choice, answers, chat, template_args)
    request = replace(request, base=None if base is None else ModelChoice.parse(base))
    run = read_run_folder(choice.name)

    from inspector.api.run_models import RunModels  # imports torch

    models = RunModels(run, request, progress)
    listed = [ScoredCheckpoint(name=it.name, step=it.step) for it in models.saved]
    status = Status.CANCELLED
    with suppress(KeyboardInterrupt):
        for index, saved in enumerate(models.saved):

            def report(activity: str, share: float | None, done: int = index) -> None:
                progress(f"{listed[done].name}: {activity}", (done + (share or 0)) / len(listed))

            try:
                listed[index] = score_checkpoint(models.open(saved), listed[index], request, report)
            except InspectorError as error:
                listed[index] = replace(listed[index], problem=str(error))
        status = Status.WHOLE
    return _result(request, listed, run.remarks, status, has_implied_base=models.has_implied_base)


def track_request(
    run: ModelChoice, answers: AnyAnswers | AnswerFile, chat: bool | None, template_args: Mapping[str, Any] | None
) -> TrackRequest:
    file = read_answers(answers)
    return TrackRequest(
        run=run,
        prompts=file.prompts,
        answers=file.answers,
        source=PurePath(file.name).name if file.encoding else None,
        chat=chat,
        template_args=plain_template_args(template_args),
    )


def score_checkpoint(
    model: Model, checkpoint: ScoredCheckpoint, request: TrackRequest, progress: Progress = silent
) -> ScoredCheckpoint:
    """One pass for each answer. One that the model cannot take is noted and skipped, unless it can take none."""
    ends, refused = {}, {}
    with model.refreshed():
        for index, (prompt, answer) in enumerate(zip(request.prompts, request.answers, strict=True)):
            progress(f"scored {index:,} of {len(request.answers):,} answers", index / len(request.answers))
            try:
                scored = model.score(
                    prompt, answer, chat=request.chat, template_args=request.template_args, alternatives=0
                )
                ends[index] = answer_end(scored)
            except InspectorError as error:
                refused[index] = str(error)
    if not ends:
        raise InspectorError(refused[0])
    return replace(checkpoint, ends=ends, refused=refused)


def _result(
    request: TrackRequest, listed: list[ScoredCheckpoint], remarks: list[str], status: Status, has_implied_base: bool
) -> Tracking:
    has_scores = any(it.ends for it in listed)
    if has_implied_base and listed[0].problem and has_scores:
        # Nothing is broken: a base has no embedding for a turn end that the fine-tune added.
        remarks = [*remarks, f"The base model is left out. {listed[0].problem}"]
        listed = listed[1:]
    problems = [f"{it.name}: {it.problem}" for it in listed if it.problem]
    if status is Status.CANCELLED or not problems:
        return Tracking(request=request, checkpoints=tuple(listed), remarks=tuple(remarks), status=status)
    if not has_scores:
        raise InspectorError(f"No checkpoint could be scored. {problems[-1]}")
    return Tracking(
        request=request,
        checkpoints=tuple(listed),
        remarks=tuple(remarks),
        status=Status.FAILED,
        problem="\n".join(problems),
    )
