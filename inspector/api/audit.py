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
from inspector.analysis.audit.labelling_pipeline import labelled_batches
from inspector.analysis.audit.row_formats import SHAPES, Shape, chosen_shape, recognise, unrecognised
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings.registry import known_codes
from inspector.storage.dataset_files import DataFile
from inspector.storage.model_files import Name, locate
from inspector.storage.tables import Record, split_place
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status

_ROWS_SEARCHED_FOR_SHAPE = 50
_USUAL_COLUMNS = tuple(column for parts in SHAPES.values() for column in parts.values())


def audit(
    file: str | PathLike[str] | DataFile,
    tokenizer: Name | Vocabulary,
    max_length: int = 1024,
    *,
    preset: str = "trl",
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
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
        encoding=encoding,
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
    chosen = chosen_shape(request.columns) if request.columns else None
    table = file.table(chosen.columns.values() if chosen else _USUAL_COLUMNS, request.encoding)
    shape, records = (chosen, table.records()) if chosen else _shape_and_records(table.records(), file.name)
    encoding = table.encoding
    vocabulary = vocabulary or Vocabulary.load(locate(request.tokenizer, None, progress))
    if "messages" in shape.columns and not vocabulary.tokenizer.chat_template:
        raise InspectorError(f"{file.name} holds chats, and the tokenizer of {vocabulary.name} has no chat template.")
    counter, index = RowCounter(), 0
    batches = labelled_batches(records, shape, Labeller(vocabulary, request.recipe))
    try:
        with _old_objects_frozen():
            for outcomes in batches:
                progress(f"Audited {count(index, 'row')}", None)
                for record, outcome in outcomes:
                    counter.add(index, record.place, outcome)
                    index += 1
    except KeyboardInterrupt:
        if (partial := counter.audit(request, shape, encoding, Status.CANCELLED)).rows:
            return partial
        raise
    result = counter.audit(request, shape, encoding, Status.WHOLE)
    if not result.rows:
        problems = (f"{place.capitalize()}: {problem}" for place, problem in result.bad_rows.items())
        raise InspectorError(f"{file.name} has no usable rows. {next(problems, 'It is empty.')}")
    return result


def audit_example(audit: Audit, file: DataFile, vocabulary: Vocabulary, index: int) -> tuple[str, Example]:
    """The place and labels of a row, counting from 0. It is read again, since an audit keeps no rows."""
    if index >= 0:
        records = islice(_records_again(audit, file), index, index + 1)
        for record, outcome in chain(*labelled_batches(records, audit.shape, Labeller(vocabulary, audit.recipe))):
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


def _shape_and_records(records: Iterator[Record], name: str) -> tuple[Shape, Iterator[Record]]:
    """Rows are held only until one shows its shape."""
    first = []
    for record in islice(records, _ROWS_SEARCHED_FOR_SHAPE):
        first.append(record)
        if shape := recognise(record.value):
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
