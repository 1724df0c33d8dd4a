"""Records from CSV, JSON and JSONL files as people save them, each with the line it came from."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from inspector.common.errors import InspectorError
from inspector.storage.files import parse_json
from inspector.trace.settings import LONGEST_PROMPT

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_SEARCH = 20

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_PROMPT))


class Record(NamedTuple):
    place: str
    """Such as "line 12"."""
    value: Any
    problem: str | None = None


def column_name(name: object) -> str:
    return str(name).strip().lower()


def with_plain_keys(value: Any) -> Any:
    return {column_name(key): item for key, item in value.items()} if isinstance(value, dict) else value


def json_lines(lines: Iterator[str] | list[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield Record(f"line {number}", with_plain_keys(parse_json(line, "It")))
            except InspectorError as error:
                yield Record(f"line {number}", None, str(error))


def is_one_list(opening: str) -> bool:
    """Whether a JSONL file that opens so is really one JSON list. A list of messages is a row of its own."""
    return bool(re.match(r'\s*\[(?! *\{ *"(role|content)")', opening))


def json_items(text: str, name: str) -> Iterator[Record]:
    """A list, an object around one list, or JSON lines under the wrong ending."""
    try:
        document = parse_json(text, name)
    except InspectorError as error:
        if "Extra data" not in str(error):
            raise
        return json_lines(text_lines(text))
    if isinstance(document, dict):
        lists = {key: value for key, value in with_plain_keys(document).items() if isinstance(value, list)}
        is_wrapper = len(lists) == 1 and not lists.keys() & {"messages", "conversations"}
        document = next(iter(lists.values())) if is_wrapper else [document]
    if not isinstance(document, list):
        raise InspectorError(f"{name} must hold a JSON list.")
    return (Record(f"item {number}", with_plain_keys(item)) for number, item in enumerate(document, 1))


def text_lines(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves form feeds and U+2028 inside their line."""
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


def csv_records(text: str, name: str, known_columns: Collection[str]) -> Iterator[Record] | None:
    """The rows under the first header that names a known column, or None if there is no such header."""
    headers = [
        (line, -len(cells), separator, cells)
        for separator in _SEPARATORS
        for line, cells in islice(_rows(text, name, separator, strict=False), _HEADER_SEARCH)
        if any(column_name(cell) in known_columns for cell in cells)
    ]
    if not headers:
        return None
    header_line, _, separator, cells = min(headers)
    below = next((line for line, _ in _rows(text, name, separator, strict=False) if line > header_line), None)
    if sum(bool(cell.strip()) for cell in cells) == 1 and (under := [it for it in headers if it[0] == below]):
        header_line, _, separator, cells = min(under)  # the first was a title, such as "Prompts"
    columns = [column_name(cell) for cell in cells]
    if repeated := {column for column in columns if column in known_columns and columns.count(column) > 1}:
        raise InspectorError(f"{name} has two columns called {min(repeated)}.")
    is_spaced = all(cell.startswith(" ") for cell in cells[1:]) and len(cells) > 1  # as in "id, prompt"
    # With one column nothing needs separating, and a spreadsheet quotes only its own locale's separator.
    rows = _rows(text, name, separator if len(columns) > 1 else _NO_SEPARATOR, strict=True, spaced=is_spaced)
    return (_record(line, cells, columns) for line, cells in rows if line > header_line)


def csv_first_column(text: str, name: str) -> list[Record]:
    """A file with no header, read as one column."""
    return [Record(f"line {line}", cells[0]) for line, cells in _rows(text, name, _NO_SEPARATOR, strict=True)]


def _record(line: int, cells: list[str], columns: list[str]) -> Record:
    if any(cell.strip() for cell in cells[len(columns) :]):
        return Record(
            f"line {line}", None, f"It has {len(cells)} cells under {len(columns)} columns: is a quote missing?"
        )
    return Record(f"line {line}", dict(zip(columns, cells, strict=False)))


def _rows(text: str, name: str, separator: str, strict: bool, spaced: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Rows that hold something, with the line on which each starts."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=strict, skipinitialspace=spaced)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip(" " + _SEPARATORS) for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InspectorError(f"{name} is not valid CSV from line {line}: {error}. Check its quotes.") from None
