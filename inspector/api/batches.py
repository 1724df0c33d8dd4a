"""Running several models, one in memory at a time, each over its prompts or samples."""

import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from typing import TypeVar

from inspector.api.following import follow_cut_rows
from inspector.api.run_setup import RunSetup
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, cancellable
from inspector.trace.batch import Batch, BatchRecording
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.result import Status
from inspector.trace.settings import LARGEST_SEED
from inspector.trace.trace import Trace

_MOST_BATCH_TOKENS = 2_000_000

_Row = TypeVar("_Row")
_OpenModel = Callable[[ModelChoice, Progress], AbstractContextManager[RunSetup]]


def run_batches(recordings: Sequence[BatchRecording], open_model: _OpenModel, progress: Progress) -> list[Batch]:
    """One model's failure is noted on its batch, and the others still run. Cancelling keeps what there is."""
    with suppress(KeyboardInterrupt):
        for recording in recordings:
            try:
                _run(recording, open_model, progress)
            except InspectorError as error:
                recording.problem = str(error)
    return [recording.batch() for recording in recordings]


def _run(recording: BatchRecording, open_model: _OpenModel, progress: Progress) -> None:
    request = recording.request
    with open_model(request.settings.model, progress) as model, model.refreshed():
        progress(f"{request.label}: reading the prompts", 0.0)
        if request.is_scored:
            _score_rows(model, recording, progress)
            return
        rows = _prompt_rows(model, recording, progress)
        starts = [row.start for row in rows.values()]
        _check_size(model, request.row_count(len(recording.refused)), starts[0].brakes.max_tokens)
        recording.is_following = bool(request.follow_to)
        recording.rows = rows if request.samples is None else _sample_rows(model, recording, starts)
        _generate(model, list(recording.rows.values()), request.label, progress)
        follow_cut_rows(
            model, recording, lambda cut: _generate(model, cut, f"{request.label}, past the limit", progress)
        )


def _prompt_rows(model: RunSetup, recording: BatchRecording, progress: Progress) -> dict[int, Recording]:
    request = recording.request

    def start(index: int) -> Recording:
        progress(f"{request.label}: reading the prompts", 0.0)
        return model.start_request(replace(request.settings, prompt=request.prompts[index]))

    return _accepted(model, recording, start)


def _accepted(model: RunSetup, recording: BatchRecording, start: Callable[[int], _Row]) -> dict[int, _Row]:
    """A prompt that this model cannot take is noted and skipped, unless it can take none."""
    request, rows = recording.request, {}
    if model.caps:
        model.caps.check("prompts in a set", len(request.prompts), model.caps.samples)
    for index in range(len(request.prompts)):
        try:
            rows[index] = start(index)
        except InspectorError as error:
            recording.refused[index] = str(error)
    if not rows:
        raise InspectorError(recording.refused.get(0, "There are no prompts."))
    return rows


def _score_rows(model: RunSetup, recording: BatchRecording, progress: Progress) -> None:
    request = recording.request

    def start(index: int) -> tuple[Recording, list[int]]:
        progress(f"{request.label}: reading the prompts", 0.0)
        settings = replace(request.settings, prompt=request.prompts[index])
        return model.start_scoring(settings, request.answer_to(index) or "")

    started = _accepted(model, recording, start)
    if (total := sum(len(ids) for _, ids in started.values())) > _MOST_BATCH_TOKENS:
        raise InspectorError(f"The answers have {total:,} tokens; the limit for one run is {_MOST_BATCH_TOKENS:,}.")
    recording.rows = {index: row for index, (row, _) in started.items()}

    def report() -> None:
        scored = sum(len(row.steps) for row, _ in started.values())
        progress(f"{request.label}: scored {scored:,} of {total:,} tokens", scored / total)

    for row, ids in started.values():
        report()
        # A server may take a request for each token, so report, and allow a cancel, while waiting for it.
        with cancellable(report):
            model.backend.score(row, ids)


def _sample_rows(model: RunSetup, recording: BatchRecording, starts: list[Trace]) -> dict[int, Recording]:
    rows = {}
    for index in range(recording.request.row_count(len(recording.refused))):
        start = starts[index % len(starts)]
        # Not seed + index, which would make the forecasts of neighbouring seeds share their samples.
        seed = random.Random(f"{start.sampling.seed}/{index}").randint(0, LARGEST_SEED)
        start = replace(start, sampling=replace(start.sampling, seed=seed), seed_given=False)
        earlier = recording.earlier.get(index)
        rows[index] = _resumed(model, start, earlier) if earlier else Recording(start)
    return rows


def _resumed(model: RunSetup, start: Trace, earlier: Trace) -> Recording:
    model.check_made(earlier)
    if earlier.model.capabilities.continues:
        # A server's stop tokens may have been learned from this sample's stream.
        return Recording(replace(start, steps=earlier.steps, model=earlier.model, candidates=earlier.candidates))
    # Under a higher limit every sample is drawn again: redrawing only the cut ones would favour short answers.
    if earlier.brakes != start.brakes or earlier.status is not Status.WHOLE:
        return Recording(start)
    kept = Recording(earlier)
    if earlier.remark:
        kept.close(earlier.remark)
    return kept


def _generate(model: RunSetup, rows: list[Recording], label: str, progress: Progress) -> None:
    with closing(model.backend.generate(rows)) as steps:
        for _ in steps:
            done = sum(row.done for row in rows)
            work = sum(1 if row.done else len(row.steps) / row.start.brakes.max_tokens for row in rows)
            progress(f"{label}: {done:,} of {len(rows):,} finished", min(1.0, work / len(rows)))


def _check_size(model: RunSetup, rows: int, max_tokens: int) -> None:
    if model.caps:
        model.caps.check("samples", rows, model.caps.samples)
    if rows * max_tokens > _MOST_BATCH_TOKENS:
        raise InspectorError(
            f"{rows:,} rows of up to {max_tokens:,} tokens pass the limit of "
            f"{_MOST_BATCH_TOKENS:,} tokens in one run. Lower one or the other."
        )
