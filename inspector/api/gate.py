"""Whether a model stops worse than the one that it was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

from inspector.analysis.check_model import CheckRequest
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.gate.paired_test import DEFAULT_MARGIN
from inspector.analysis.gate.prompt_pairs import horizon
from inspector.api.batches import run_batches
from inspector.api.check import run_check
from inspector.api.compare import in_turn
from inspector.api.model import Model
from inspector.api.result_files import open_result
from inspector.api.result_kinds import kind_of
from inspector.api.run_setup import request_for, with_seed
from inspector.common.errors import InspectorError, check_number
from inspector.common.progress import Progress, silent
from inspector.common.wording import listed, quote
from inspector.findings.finding import Finding
from inspector.storage.prompt_files import BUILT_IN
from inspector.trace.batch import Batch, BatchRecording, BatchRequest, BatchResult
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import PromptInput, RunOptions, frozen_prompts
from inspector.trace.result import Result, Status

ModelLike = str | PathLike[str] | ModelChoice | Model


def gate(
    candidate: ModelLike,
    baseline: ModelLike | Result,
    prompts: str | Sequence[PromptInput] | None = None,
    *,
    margin: float = DEFAULT_MARGIN,
    label: str | None = None,
    baseline_label: str | None = None,
    source: str | None = None,
    progress: Progress = silent,
    **options: Unpack[RunOptions],
) -> Gate:
    """Run both on the same prompts and seeds, and say `pass`, `regressed` or `inconclusive`.

    A baseline that is a comparison or a gate, or the JSON file of one, is not run again, and supplies the prompts and
    settings. `baseline_label` then chooses among its models.
    """
    check_number("The margin", margin, 0.001, 0.999)
    if isinstance(baseline, str | PathLike) and is_saved_result(baseline):
        baseline = open_result(baseline)
    new = _model(candidate)
    shared = None if prompts is None else frozen_prompts(prompts)
    if isinstance(baseline, Result):
        saved = _saved_batch(baseline, baseline_label)
        _check_same_run(saved.request, shared, options)
        request, old = saved.request, None
    else:
        saved, old = None, _model(baseline)
        settings = with_seed(request_for(_choice(old), **options))
        request = BatchRequest(
            label=baseline_label or _name(old),
            settings=settings,
            prompts=BUILT_IN if shared is None else shared,
            source=source,
        )
    if (label := label or _name(new)) == request.label:
        label += " (candidate)"
    batches = _run([(old, request.label), (new, label)] if old else [(new, label)], request, progress)
    result = replace(Gate.of([saved, *batches] if saved else batches), margin=margin)
    if isinstance(baseline, Gate) and saved:
        is_own = saved is baseline.baseline
        result = replace(result, baseline_errors=baseline.baseline_errors if is_own else baseline.candidate_errors)
    return with_checks(result, progress)


def is_saved_result(name: str | PathLike[str]) -> bool:
    return str(name).lower().endswith(".json")


def with_checks(result: Gate, progress: Progress = silent) -> Gate:
    """The gate with the errors in each model's files. The baseline's matter only if the candidate has any."""
    if result.status is Status.CANCELLED:
        return result
    try:
        errors = _errors(result.candidate, progress)
        is_needed = errors and result.baseline_errors is None
        known = _errors(result.baseline, progress) if is_needed else result.baseline_errors
    except KeyboardInterrupt:
        return replace(result, status=Status.CANCELLED)
    return replace(result, candidate_errors=errors, baseline_errors=known)


def _errors(batch: Batch, progress: Progress) -> tuple[Finding, ...] | None:
    if not all(trace.model.capabilities.reloads for trace in batch.traces.values()):
        return None
    try:
        return tuple(run_check(CheckRequest(batch.request.settings.model), progress=progress).errors)
    except InspectorError:  # such as a server that does not show its model's files
        return None


def _run(sides: list[tuple[Model | ModelChoice, str]], like: BatchRequest, progress: Progress) -> list[Batch]:
    def recording(model: Model | ModelChoice, label: str) -> BatchRecording:
        settings = replace(like.settings, model=replace(_choice(model), device=None))
        return BatchRecording(
            replace(like, label=label, settings=settings, follow_to=horizon(settings.brakes.max_tokens))
        )

    return run_batches([recording(*side) for side in sides], in_turn(model for model, _ in sides), progress)


def _saved_batch(result: Result, label: str | None) -> Batch:
    if not isinstance(result, BatchResult) or any(it.samples or it.is_scored for it in result.request):
        raise InspectorError(
            f"This {kind_of(result).name} holds no answers to a set of prompts. Save a baseline with `compare MODEL`."
        )
    batches = [it for it in result.batches if label in (None, it.request.label)]
    if len(batches) != 1 and not (isinstance(result, Gate) and label is None):
        labels = listed((quote(request.label, 200) for request in result.request), "or")
        raise InspectorError(f"Choose the baseline in the saved result by its label: {labels}.")
    if batches[0].status is not Status.WHOLE:
        raise InspectorError(f"The saved run of {batches[0].request.label} did not finish. Run it again.")
    if (sampling := batches[0].request.settings.sampling).seed is None and not sampling.greedy:
        raise InspectorError("The saved baseline was sampled without a seed, so it cannot be paired. Give it --seed.")
    return batches[0]


def _check_same_run(saved: BatchRequest, prompts: object, options: Mapping[str, Any]) -> None:
    differing = [name for name, value in options.items() if saved.settings.changed(**{name: value}) != saved.settings]
    if differing := differing + (["prompts"] if prompts not in (None, saved.prompts) else []):
        raise InspectorError(
            f"The saved baseline was run with other {listed(differing)}. Leave them out to use its own."
        )


def _model(given: ModelLike) -> Model | ModelChoice:
    return given if isinstance(given, Model | ModelChoice) else ModelChoice.parse(given)


def _choice(model: Model | ModelChoice) -> ModelChoice:
    return model.choice if isinstance(model, Model) else model


def _name(model: Model | ModelChoice) -> str:
    choice = _choice(model)
    return choice.typed + (f" at {choice.revision}" if choice.revision else "")
