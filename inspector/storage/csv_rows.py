"""The rows of a CSV file, and which of them is the header."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote

LARGEST_ROW = 16 * 2**20
NO_SEPARATOR = "\x1f"
_SEPARATORS = ",;\t|"
_ROWS_SEARCHED, _CHARACTERS_SEARCHED = 20, 500_000

csv.field_size_limit(max(csv.field_size_limit(), LARGEST_ROW))


class CsvRow(NamedTuple):
    line: int
    """The line on which it starts."""
    separator: str
    cells: list[str]
    error: str | None = None

    @property
    def width(self) -> int:
        """Without the empty cells that a spreadsheet pads it with."""
        return max(number for number, cell in enumerate(self.cells, 1) if cell.strip(" "))


def column_name(name: object) -> str:
    return str(name).strip().lower()


def csv_rows(text: str, name: str, separator: str, *, strict: bool = True, spaced: bool = False) -> Iterator[CsvRow]:
    """The rows that hold something."""
    return valid_rows(split_rows(io.StringIO(text, newline=None), separator, strict=strict, spaced=spaced), name)


def split_rows(lines: Iterable[str], separator: str, *, strict: bool = True, spaced: bool = False) -> Iterator[CsvRow]:
    """The rows that hold something. After one with an error, it goes on from the next line."""
    reader = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=spaced)
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield CsvRow(line, separator, [], str(error))
        else:
            if "".join(cells).strip(" " + _SEPARATORS):
                yield CsvRow(line, separator, cells)


def valid_rows(rows: Iterable[CsvRow], name: str) -> Iterator[CsvRow]:
    for row in rows:
        if row.error:
            raise InspectorError(f"{name} is not valid CSV from line {row.line}: {row.error}. Check its quotes.")
        yield row


def find_header(text: str, name: str, known_columns: Collection[str]) -> CsvRow | None:
    """The first row that names a known column. It is refused if it may be data under another header."""
    readings = {
        separator: list(islice(csv_rows(text[:_CHARACTERS_SEARCHED], name, separator, strict=False), _ROWS_SEARCHED))
        for separator in _SEPARATORS
    }
    candidates = [
        row
        for rows in readings.values()
        for row in rows
        if any(column_name(cell) in known_columns for cell in row.cells)
    ]
    if not candidates:
        return None
    header, *later = sorted(candidates, key=lambda row: (row.line, -len(row.cells)))
    if header.width == 1:  # it may be a title, such as "Prompts"
        header = next((row for row in later if _heads_several_columns(row, readings)), header)
    if rival := _rival_above(header, readings):
        known = next(cell for cell in header.cells if column_name(cell) in known_columns)
        raise InspectorError(
            f"{name} has no column called {listed(known_columns, 'or')} in line {rival.line}, which looks like its "
            f"header: {quote(', '.join(rival.cells), 200)}. Name the column to use. If the header is line "
            f"{header.line}, which holds {quote(known.strip())}, delete the rows above it."
        )
    return header


def _heads_several_columns(row: CsvRow, readings: dict[str, list[CsvRow]]) -> bool:
    below = [other for other in readings[row.separator] if other.line > row.line]
    mostly_split = 2 * sum(len(other.cells) >= row.width for other in below) > len(below)
    return row.width > 1 and mostly_split and not _rival_above(row, readings)


def _rival_above(header: CsvRow, readings: dict[str, list[CsvRow]]) -> CsvRow | None:
    """An earlier row that is no mere title. A title is narrower than its table."""
    for rows in readings.values():
        *above, own = [row for row in rows if row.line <= header.line] or [header]
        is_numbered = own.cells[0].strip().isdigit()
        for row in above:
            if row.width > 1 and len(own.cells) > 1 and (row.width >= own.width or is_numbered):
                return row
    # In a single column, width tells nothing. Titles are then comments, one row, or set off by an empty line.
    above = [row for row in readings[header.separator] if row.line < header.line and row.cells[0][:1] != "#"]
    if len(header.cells) == 1 and len(above) > 1 and above[-1].line == header.line - 1:
        return above[0]
    return None
