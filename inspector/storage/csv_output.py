"""CSV files that a spreadsheet opens as text, and does not run."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike

from inspector.common.wording import inert
from inspector.storage.files import writing_whole

_ENCODING = "utf-8-sig"  # without the mark, Excel misreads UTF-8


def to_csv(columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(columns))
    writer.writeheader()
    writer.writerows({column: _as_cell(value) for column, value in row.items()} for row in rows)
    return table.getvalue().encode(_ENCODING)


@contextmanager
def writing_csv(path: str | PathLike[str], columns: Iterable[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """For more rows than should be held at once. Yields the function that writes one."""
    with writing_whole(path) as file, io.TextIOWrapper(file, _ENCODING, newline="") as text:
        writer = csv.writer(text)
        writer.writerow(columns)
        yield lambda row: writer.writerow(map(_as_cell, row))


def _as_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    formula = value.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) or value.startswith("\t")
    return f"'{inert(value)}" if formula else inert(value)
