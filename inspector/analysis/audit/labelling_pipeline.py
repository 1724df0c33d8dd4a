"""From records to labelled examples, a batch at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise

from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.labelling import Labeller
from inspector.analysis.audit.row_formats import Row, Shape
from inspector.common.errors import InspectorError
from inspector.storage.tables import Record

BATCH = 1_000


def labelled(
    records: Iterator[Record], shape: Shape, labeller: Labeller
) -> Iterator[tuple[Record, Example | InspectorError]]:
    """Each batch is read and rendered while the tokenizer, which releases the GIL, encodes the one before."""

    def start(batch: list[Record]) -> Iterator[tuple[Record, Example | InspectorError]]:
        rows = [_row(record, shape) for record in batch]
        examples = labeller.start([row for row in rows if isinstance(row, Row)], encoder)
        return zip(batch, (next(examples) if isinstance(row, Row) else row for row in rows), strict=True)

    with ThreadPoolExecutor(1) as encoder:
        started = map(start, iter(lambda: list(islice(records, BATCH)), []))
        # pairwise looks one batch ahead, which starts that batch before this one is consumed.
        for ready, _ in pairwise(chain(started, [iter(())])):
            yield from ready


def _row(record: Record, shape: Shape) -> Row | InspectorError:
    try:
        return InspectorError(record.problem) if record.problem else shape.read(record.value)
    except InspectorError as error:
        return error
