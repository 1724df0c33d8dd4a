"""From records to labelled examples, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import Any

from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.labelling import Labeller
from inspector.analysis.audit.row_formats import Row, Shape
from inspector.common.errors import InspectorError
from inspector.storage.tables import Record

_BATCH_ROWS = 1_000
_BATCH_CHARACTERS = 1_000_000  # encoding takes some 40 bytes of memory a character

Outcomes = Iterator[tuple[Record, Example | InspectorError]]


def labelled_batches(records: Iterator[Record], shape: Shape, labeller: Labeller) -> Iterator[Outcomes]:
    """Each batch is read and rendered while the tokenizer, which releases the GIL, encodes the one before."""

    def start(batch: list[Record]) -> Outcomes:
        rows = [_row(record, shape) for record in batch]
        examples = labeller.start([row for row in rows if isinstance(row, Row)], encoder)
        return zip(batch, (next(examples) if isinstance(row, Row) else row for row in rows), strict=True)

    with ThreadPoolExecutor(1) as encoder:
        started = map(start, _batches(records))
        # pairwise looks one batch ahead, which starts that batch before this one is consumed.
        for ready, _ in pairwise(chain(started, [iter(())])):
            yield ready


def _batches(records: Iterator[Record]) -> Iterator[list[Record]]:
    batch, characters = [], 0
    for record in records:
        batch.append(record)
        characters += _characters(record.value)
        if len(batch) == _BATCH_ROWS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _characters(value: Any) -> int:
    """About how long it is when written out. It does not recurse, since a row may nest to any depth."""
    total, values = 0, [value]
    for item in values:
        if isinstance(item, str | bytes):
            total += len(item)
        elif isinstance(item, dict):
            values += item.values()
        elif isinstance(item, list):
            values += item
    return total + len(values)


def _row(record: Record, shape: Shape) -> Row | InspectorError:
    try:
        return InspectorError(record.problem) if record.problem else shape.read(record.value)
    except InspectorError as error:
        return error
