"""From records to labelled examples, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import Any

from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.trainers.preset import Preset
from inspector.common.errors import InspectorError
from inspector.storage.tables import Record

_BATCH_ROWS = 1_000
_BATCH_CHARACTERS = 1_000_000  # encoding takes some 40 bytes of memory a character

Outcomes = Iterator[tuple[Record, Example | InspectorError]]


def labelled_batches(records: Iterator[Record], preset: Preset) -> Iterator[Outcomes]:
    """Each batch is read and rendered while the tokenizer, which releases the GIL, encodes the one before."""

    def start(batch: list[Record]) -> Outcomes:
        problems = list(map(_problem, batch))
        readable = [record.value for record, problem in zip(batch, problems, strict=True) if not problem]
        examples = preset.start(readable, encoder)
        return zip(batch, (InspectorError(problem) if problem else next(examples) for problem in problems), strict=True)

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


def _problem(record: Record) -> str | None:
    return record.problem or (None if isinstance(record.value, dict) else "It is not an object with named fields.")
