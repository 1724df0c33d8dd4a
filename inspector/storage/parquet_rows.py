"""The rows of a Parquet file, which may expand to far more than its size."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow
import pyarrow.compute
from pyarrow.parquet import ParquetFile

from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress, silent

# Few, because a value that Parquet stores once is copied into every row of a batch that holds it.
_BATCH_ROWS = 16
_BATCHES_BETWEEN_REPORTS = 64
_LONG_LIST = 32


def parquet_rows(
    file: BinaryIO, name: str, largest_row: int, progress: Progress = silent
) -> Iterator[dict[str, Any] | None]:
    """None stands for a row that is too large. If rows are too large on average, the file is refused."""
    try:
        table = ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        if _expands_too_far(file, table, largest_row):
            raise InspectorError(f"{name} expands to more than {largest_row >> 20} MiB a row, the limit.")
        for number, batch in enumerate(table.iter_batches(_BATCH_ROWS, use_threads=False)):
            if number % _BATCHES_BETWEEN_REPORTS == 0:
                progress(f"Reading {name}", min(number * _BATCH_ROWS / max(table.metadata.num_rows, 1), 1))
            if batch.nbytes <= largest_row:
                yield from batch.to_pylist()
            else:
                for row in (batch.slice(index, 1) for index in range(len(batch))):
                    yield row.to_pylist()[0] if row.nbytes <= largest_row else None
    except (pyarrow.ArrowException, OverflowError) as error:
        raise InspectorError(f"{name} cannot be read as Parquet: {gist(error)}") from None


def _expands_too_far(file: BinaryIO, table: ParquetFile, largest_row: int) -> bool:
    groups = [table.metadata.row_group(number) for number in range(table.num_row_groups)]
    limits = [largest_row * max(group.num_rows, 1) for group in groups]
    if any(group.total_byte_size > limit for group, limit in zip(groups, limits, strict=True)):
        return True
    # This raises on a column's damaged metadata. Asked for that metadata directly, pyarrow aborts the process.
    table.scan_contents(batch_size=1024)
    return any(_expanded_size(file, table.metadata, number) > limit for number, limit in enumerate(limits))


def _expanded_size(file: BinaryIO, metadata: Any, number: int) -> int:
    """About how many bytes a row group takes once read."""
    group = metadata.row_group(number)
    size: int = group.total_byte_size
    for column in map(group.column, range(group.num_columns)):
        size += 8 * column.num_values
        is_long_list = column.num_values > _LONG_LIST * group.num_rows
        if is_long_list and column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page:
            # The metadata counts a repeated text once. Read as a dictionary, it can be measured without being copied.
            paths = [column.path_in_schema]
            batches = ParquetFile(file, metadata=metadata, read_dictionary=paths).iter_batches(1024, [number], paths)
            size += sum(_text_size(array) for batch in batches for array in batch.columns)
    return size


def _text_size(array: Any) -> int:
    if pyarrow.types.is_dictionary(array.type):
        return pyarrow.compute.binary_length(array.dictionary).take(array.indices).sum().as_py() or 0
    if pyarrow.types.is_struct(array.type):
        return sum(map(_text_size, array.flatten()))
    return _text_size(array.values) if pyarrow.types.is_nested(array.type) else 0
