"""Suggesting stop sequences and max_tokens: from a new run, a finished comparison or a log."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

from inspector.analysis.compare_models import Behaviour, Comparison
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.log_request import LogRequest
from inspector.analysis.suggest.held_out import suggested
from inspector.analysis.suggest.intactness import Criterion
from inspector.analysis.suggest.outputs import Output, call_output, call_request, trace_output
from inspector.analysis.suggest.suggested_settings import SuggestedSettings, SuggestRequest
from inspector.api.logs import Paths, file_names, log_files
from inspector.calls.call import COMPLETED, CUT, Call
from inspector.common.errors import InspectorError, check_whole
from inspector.common.progress import Progress, silent
from inspector.common.wording import listed, quote
from inspector.trace.batch import Batch
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo
from inspector.trace.request import AnyPrompt, RunOptions
from inspector.trace.result import Status
from inspector.trace.settings import LARGEST_SEED, Sampling
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import UNNAMED_EOS_ID
from inspector.trace.trace import Prompt, Trace

if TYPE_CHECKING:
    from inspector.api.model import Model

MOST_CALLS = 400
_MOST_NAMED = 8


def suggest(
    model: "str | PathLike[str] | ModelChoice | Model | Comparison | Behaviour | LogReport | None" = None,
    prompts: Sequence[AnyPrompt] | None = None,
    *,
    must_match: str | None = None,
    expect_json: bool = False,
    log: Paths | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    split_seed: int = 0,
    server: str | None = None,
    source: str | None = None,
    progress: Progress = silent,
    **options: Unpack[RunOptions],
) -> SuggestedSettings:
    """The stop sequences and max_tokens that save the most tokens on these prompts and damage no answer.

    In place of a model and prompts, give one model of a finished comparison, or a `log`. With a log, `model` is the
    name of the model whose calls count.
    """
    criterion = Criterion(must_match=must_match, expect_json=expect_json)
    check_whole("split_seed", split_seed, 0, LARGEST_SEED)
    given = [name for name, value in {"prompts": prompts, "server": server, **options}.items() if value is not None]
    if given and (log is not None or isinstance(model, Comparison | Behaviour | LogReport)):
        raise InspectorError(f"A log or a finished run is not run again, so leave out {listed(given)}.")
    if log is not None:
        if not isinstance(model, str | None):
            raise InspectorError("With a log, give the model as the name that the log has for it, or leave it out.")
        files = LogRequest(files=file_names(log), fields=dict(fields or {}), encoding=encoding)
        return from_log(files, criterion, model, split_seed=split_seed, progress=progress)
    if isinstance(model, LogReport):
        return from_log(model.request, criterion, split_seed=split_seed, progress=progress)
    if isinstance(model, Comparison) and len(model) > 1:
        raise InspectorError(f"This comparison has {len(model)} models. Give one of them, such as comparison[0].")
    if isinstance(model, Comparison | Behaviour):
        return from_batch(
            model.batch if isinstance(model, Behaviour) else model.batches[0], criterion, split_seed, progress
        )
    if model is None or prompts is None:
        raise InspectorError("Give a model and its prompts, or a log.")
    if options.get("stop"):
        raise InspectorError("Leave out stop: the run is made without stop sequences, so that any can be tried on it.")
    from inspector.api.compare import compare  # imports transformers

    run = compare([model], prompts, server=server, source=source, progress=progress, **options)
    return from_batch(run.batches[0], criterion, split_seed, progress)


def from_batch(
    batch: Batch, criterion: Criterion, split_seed: int = 0, progress: Progress = silent
) -> SuggestedSettings:
    if batch.request.is_scored:
        raise InspectorError("This comparison scored given answers. Settings are suggested from generated ones.")
    if batch.problem and not batch.traces:
        raise InspectorError(batch.problem)
    if batch.request.settings.brakes.stop:
        uncut = batch.replay(stop=())
        batch = batch if any(it.ending.reason is Reason.UNRECORDED for it in uncut.traces.values()) else uncut
    request = SuggestRequest(run=batch.request, criterion=criterion, split_seed=split_seed)
    if batch.status is not Status.WHOLE or not batch.traces:
        return SuggestedSettings(request=request, status=batch.status, problem=batch.problem)
    outputs = [trace_output(trace, f"Prompt {index + 1}") for index, trace in sorted(batch.traces.items())]
    first = batch.traces[min(batch.traces)]
    result = suggested(request, outputs, first, first.matcher().stop, progress)
    return replace(result, left_out=len(batch.refused))


def from_log(
    log: LogRequest,
    criterion: Criterion,
    model: str | None = None,
    uploads: Sequence[bytes] = (),
    split_seed: int = 0,
    progress: Progress = silent,
) -> SuggestedSettings:
    """A large log is sampled with a reservoir, so memory does not grow with it."""
    log = LogRequest(files=log.files, fields=log.fields, encoding=log.encoding)
    request = SuggestRequest(log=log, logged_model=model, criterion=criterion, split_seed=split_seed)
    sample: list[tuple[Call, str]] = []
    draws, usable, left_out, others = random.Random(split_seed), 0, 0, set[str]()
    for number, file in enumerate(log_files(log, uploads), 1):
        for row in file.rows(progress):
            left_out += bool(row.problem)
            for call in row.calls:
                if model is not None and call.model != model:
                    others.update([call.model] if call.model and len(others) < _MOST_NAMED else [])
                elif not call.has_text or call.outcome not in COMPLETED | CUT:
                    left_out += 1
                else:
                    entry = call, f"Line {row.line}" + (f" of file {number}" if len(log.files) > 1 else "")
                    usable += 1
                    if usable <= MOST_CALLS:
                        sample.append(entry)
                    elif (slot := draws.randrange(usable)) < MOST_CALLS:
                        sample[slot] = entry
    if not sample:
        whose = f" to {quote(model)}" if model else ""
        named = f" It has calls to {listed(map(quote, sorted(others)))}." if others else ""
        raise InspectorError(f"{listed(log.files)} holds no finished or cut call{whose} with its text.{named}")
    calls = [call for call, _ in sample]
    outputs: list[Output] = []
    for call, place in sample:
        progress("Reading the answers", len(outputs) / len(sample))
        outputs.append(call_output(call, place))
    in_force = list(dict.fromkeys(stop for call in calls for stop in call.stop))[:_MOST_NAMED]
    # Only a sequence that every call has belongs in settings for all of them.
    shared = [stop for stop in in_force if all(stop in call.stop for call in calls)]
    return replace(
        suggested(request, outputs, _logged_model(calls), shared, progress),
        stops_in_force=tuple(in_force),
        sampled_from=usable if usable > MOST_CALLS else 0,
        left_out=left_out,
        logged_models=len({call.model for call in calls}),
    )


def _logged_model(calls: Sequence[Call]) -> Trace:
    """An empty trace for the settings to paste, with the sampling that all the calls share."""
    first, *others = map(call_request, calls)
    sampling = Sampling(temperature=1.0)  # the usual default of a provider
    for name, value in first.sampling.items():
        if all(it.sampling.get(name) == value for it in others):
            setting: dict[str, Any] = {name: value}
            with suppress(InspectorError):
                sampling = replace(sampling, **setting)
    return Trace(
        model=ModelInfo(
            name=calls[0].model or "",
            vocab_size=None,
            stop_sources={"default": (UNNAMED_EOS_ID,), "tokenizer": (UNNAMED_EOS_ID,)},
        ),
        prompt=Prompt(raw="") if calls[0].api == "openai-completions" else Prompt(messages=({"role": "user"},)),
        sampling=sampling,
    )
