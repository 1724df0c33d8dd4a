"""The audit: every row of a file through a trainer's steps."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from os import PathLike

from inspector.analysis.audit.audit_report import Audit, RowCounter
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.labelling import Labeller
from inspector.analysis.audit.labelling_pipeline import BATCH, labelled
from inspector.analysis.audit.row_formats import SHAPES, Shape, chosen_shape, recognise, unrecognised
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings.registry import known_codes
from inspector.storage.dataset_files import DataFile
from inspector.storage.model_files import Name, locate
from inspector.storage.tables import Record
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status

_ROWS_SEARCHED_FOR_SHAPE = 50


def audit(
    file: str | PathLike[str] | DataFile,
    tokenizer: Name | Vocabulary,
    max_length: int = 1024,
    *,
    preset: str = "trl",
    columns: Mapping[str, str] | None = None,
    append_eos: bool | None = None,
    mask_prompt: bool | None = None,
    mask_pad_id: bool | None = None,
    assistant_only: bool | None = None,
    ignore: str | Iterable[str] = (),
    progress: Progress = silent,
) -> Audit:
    """Whether a fine-tuning file teaches a model to stop. A switch that is None follows the preset."""
    data = file if isinstance(file, DataFile) else DataFile(str(file))
    request = AuditRequest(
        file=data.name,
        tokenizer=tokenizer.name if isinstance(tokenizer, Vocabulary) else str(tokenizer),
        max_length=max_length,
        preset=preset,
        columns=dict(columns or {}),
        append_eos=append_eos,
        mask_prompt=mask_prompt,
        mask_pad_id=mask_pad_id,
        assistant_only=assistant_only,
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
    shape, records = _shape_and_records(file, request.columns)
    vocabulary = vocabulary or Vocabulary.load(locate(request.tokenizer, None, progress))
    if "messages" in shape.columns and not vocabulary.tokenizer.chat_template:
        raise InspectorError(f"{file.name} holds chats, and the tokenizer of {vocabulary.name} has no chat template.")
    counter, outcomes = RowCounter(), labelled(records, shape, Labeller(vocabulary, request.recipe))
    try:
        with _old_objects_frozen():
            for index, (record, outcome) in enumerate(outcomes):
                if index % BATCH == 0:
                    progress(f"Audited {count(index, 'row')}", None)
                counter.add(index, record.place, outcome)
    except KeyboardInterrupt:
        if (partial := counter.audit(request, shape, Status.CANCELLED)).rows:
            return partial
        raise
    result = counter.audit(request, shape, Status.WHOLE)
    if not result.rows:
        problems = (f"{place.capitalize()}: {problem}" for place, problem in result.bad_rows.items())
        raise InspectorError(f"{file.name} has no usable rows. {next(problems, 'It is empty.')}")
    return result


def audit_example(audit: Audit, file: DataFile, vocabulary: Vocabulary, index: int) -> tuple[str, Example]:
    """The place and labels of a row, counting from 0. It is read again, since an audit keeps no rows."""
    if index >= 0:
        records = islice(file.records(audit.shape.columns.values()), index, index + 1)
        for record, outcome in labelled(records, audit.shape, Labeller(vocabulary, audit.recipe)):
            if isinstance(outcome, InspectorError):
                raise InspectorError(f"{record.place.capitalize()}: {outcome}")
            return record.place, outcome
    raise InspectorError(f"{file.name} has no example {index + 1:,}.")


def _shape_and_records(file: DataFile, columns: Mapping[str, str]) -> tuple[Shape, Iterator[Record]]:
    shape = chosen_shape(columns) if columns else None
    known = shape.columns.values() if shape else [column for parts in SHAPES.values() for column in parts.values()]
    records = file.records(known)
    first = list(islice(records, _ROWS_SEARCHED_FOR_SHAPE))
    return shape or _recognised(first, file.name), chain(first, records)


@contextmanager
def _old_objects_frozen() -> Iterator[None]:
    """Keep the garbage collector from scanning torch's and transformers' objects, a fifth of an audit's time."""
    with ExitStack() as afterwards:
        if not gc.get_freeze_count():
            gc.freeze()
            afterwards.callback(gc.unfreeze)
        yield


def _recognised(first: list[Record], name: str) -> Shape:
    for record in first:
        if shape := recognise(record.value):
            return shape
    if not first:
        raise InspectorError(f"{name} has no rows.")
    readable = next((record for record in first if not record.problem), first[0])
    raise InspectorError(f"{name}, {readable.place}: {readable.problem or unrecognised(readable.value)}")
