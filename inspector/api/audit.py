"""The audit: every row of a file through a trainer's steps."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from typing import Any, Protocol, runtime_checkable

from inspector.analysis.audit.audit_report import Audit, RowCounter
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.labelling_pipeline import labelled_batches
from inspector.analysis.audit.row_formats import SHAPES, Shape, chosen_shape, unrecognised
from inspector.analysis.audit.trainer_presets import OPTIONS, PRESET_NAMES
from inspector.analysis.audit.trainers.preset import Preset, preset_named
from inspector.analysis.audit.unused_columns import UnusedColumns
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings.dataset.file_rules import columns_left_out
from inspector.findings.registry import known_codes
from inspector.storage.dataset_files import DataFile
from inspector.storage.model_files import Name, locate
from inspector.storage.tables import Record, split_place
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status

_ROWS_SEARCHED_FOR_SHAPE = 50
_USUAL_COLUMNS = (*(column for parts in SHAPES.values() for column in parts.values()), "chosen")


@runtime_checkable
class Trainer(Protocol):
    def get_train_dataloader(self) -> Any: ...


def audit(
    file: str | PathLike[str] | DataFile | Trainer,
    tokenizer: Name | Vocabulary | None = None,
    max_length: int = 1024,
    *,
    preset: str = "trl",
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    append_eos: bool | None = None,
    mask_prompt: bool | None = None,
    mask_pad_id: bool | None = None,
    assistant_only: bool | None = None,
    template: str | None = None,
    eos_token: str | None = None,
    packing: str | None = None,
    truncation: str | None = None,
    ignore: str | Iterable[str] = (),
    progress: Progress = silent,
    **trainer_options: Any,
) -> Audit:
    """Whether a fine-tuning file teaches a model to stop. A switch that is None follows the preset.

    Given a live trainer in place of a file, it reads the labels that the trainer's own collator makes.
    """
    if isinstance(file, Trainer):
        from inspector.api.audit_trainer import audit_trainer

        for_files = (columns, encoding, append_eos, mask_prompt, mask_pad_id, assistant_only)
        for_files_too = (template, eos_token, packing, truncation)
        if (max_length, preset) != (1024, "trl") or any(it is not None for it in (*for_files, *for_files_too)):
            raise InspectorError("A trainer brings its own settings. Leave out the options that describe one.")
        return audit_trainer(file, tokenizer=tokenizer, ignore=ignore, progress=progress, **trainer_options)
    if trainer_options:
        raise InspectorError(f"The audit of a file has no option called {next(iter(trainer_options))!r}.")
    if tokenizer is None:
        raise InspectorError("The audit of a file needs a tokenizer.")
    data = file if isinstance(file, DataFile) else DataFile(str(file))
    request = AuditRequest(
        file=data.name,
        tokenizer=tokenizer.name if isinstance(tokenizer, Vocabulary) else str(tokenizer),
        max_length=max_length,
        preset=preset,
        columns=dict(columns or {}),
        encoding=encoding,
        append_eos=append_eos,
        mask_prompt=mask_prompt,
        mask_pad_id=mask_pad_id,
        assistant_only=assistant_only,
        template=template,
        eos_token=eos_token,
        packing=packing,
        truncation=truncation,
        ignore=known_codes(ignore),
    )
    result = run_audit(request, data, tokenizer if isinstance(tokenizer, Vocabulary) else None, progress)
    if result.status is Status.CANCELLED:
        raise KeyboardInterrupt
    return result


def run_audit(
    request: AuditRequest, file: DataFile, vocabulary: Vocabulary | None = None, progress: Progress = silent
) -> Audit:
    """If it is cancelled once some rows are audited, those are returned with that status."""
    rules = preset_named(request.preset)
    for option in OPTIONS:
        if getattr(request, option) is not None and option not in rules.options:
            raise InspectorError(f"The preset for {PRESET_NAMES[request.preset]} has no option {option}.")
    chosen = chosen_shape(request.columns) if request.columns else None
    table = file.table(chosen.columns.values() if chosen else _USUAL_COLUMNS, request.encoding)
    shape, records = (chosen, table.records()) if chosen else _shape_and_records(table.records(), file.name, rules)
    encoding = table.encoding
    vocabulary = vocabulary or Vocabulary.load(locate(request.tokenizer, None, progress))
    if "messages" in shape.columns and not (vocabulary.tokenizer.chat_template or request.template):
        raise InspectorError(f"{file.name} holds chats, and the tokenizer of {vocabulary.name} has no chat template.")
    counter, unused, index = RowCounter(), UnusedColumns(), 0
    preset = rules(vocabulary, request.recipe, shape)
    batches = labelled_batches(records, preset)

    def finish(status: Status) -> Audit:
        remarks = [*preset.remarks(), *columns_left_out(unused.names)]
        result = counter.audit(request, shape, encoding, status, remarks=remarks, caveat=preset.caveat)
        return replace(result, method=preset.method, remedies=preset.remedies)

    try:
        with _old_objects_frozen():
            for outcomes in batches:
                progress(f"Audited {count(index, 'row')}", None)
                used = preset.used_columns
                for record, outcome in outcomes:
                    unused.see(record.value, used)
                    counter.add(index, record.place, outcome)
                    index += 1
    except KeyboardInterrupt:
        if (partial := finish(Status.CANCELLED)).rows:
            return partial
        raise
    result = finish(Status.WHOLE)
    if not result.has_rows:
        problems = (f"{place.capitalize()}: {problem}" for place, problem in result.bad_rows.items())
        raise InspectorError(f"{file.name} has no usable rows. {next(problems, 'It is empty.')}")
    return result


def audit_example(audit: Audit, file: DataFile, vocabulary: Vocabulary, index: int) -> tuple[str, Example]:
    """The place and labels of a row, counting from 0. It is read again, since an audit keeps no rows."""
    if index >= 0:
        records = islice(_records_again(audit, file), index, index + 1)
        preset = preset_named(audit.request.preset)(vocabulary, audit.recipe, audit.shape)
        for record, outcome in chain(*labelled_batches(records, preset)):
            if isinstance(outcome, InspectorError):
                raise InspectorError(f"{record.place.capitalize()}: {outcome}")
            return record.place, outcome
    raise InspectorError(f"{file.name} has no example {index + 1:,}.")


def row_index(audit: Audit, file: DataFile, number: int) -> int:
    """The index of the row at this line, item or row number, or else of the first row after it."""
    for index, record in enumerate(_records_again(audit, file)):
        if split_place(record.place)[1] >= number:
            return index
    raise InspectorError(f"{file.name} has no row at or after {number:,}.")


def _records_again(audit: Audit, file: DataFile) -> Iterator[Record]:
    """Read just as the audit read them, so that the same row is the header."""
    known = audit.shape.columns.values() if audit.request.columns else _USUAL_COLUMNS
    return file.table(known, audit.encoding).records()


def _shape_and_records(records: Iterator[Record], name: str, rules: type[Preset]) -> tuple[Shape, Iterator[Record]]:
    """Rows are held only until one shows its shape."""
    first = []
    for record in islice(records, _ROWS_SEARCHED_FOR_SHAPE):
        first.append(record)
        if shape := rules.recognise(record.value):
            return shape, chain(first, records)
    if not first:
        raise InspectorError(f"{name} has no rows.")
    readable = next((record for record in first if not record.problem), first[0])
    raise InspectorError(f"{name}, {readable.place}: {readable.problem or unrecognised(readable.value)}")


@contextmanager
def _old_objects_frozen() -> Iterator[None]:
    """Keep the garbage collector from scanning torch's and transformers' objects, a fifth of an audit's time."""
    with ExitStack() as afterwards:
        if not gc.get_freeze_count():
            gc.freeze()
            afterwards.callback(gc.unfreeze)
        yield
