"""The one reader of tables: TXT, CSV, JSON, JSONL and Parquet as people save them, each record with its place."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Literal, NamedTuple

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import listed
from inspector.storage.files import decode_text, parse_json, read_bounded
from inspector.trace.settings import LONGEST_PROMPT

Format = Literal["TXT", "CSV", "JSON", "JSONL", "Parquet"]

LARGEST_WHOLE_FILE = 512 * 2**20
_FORMATS: dict[str, Format] = {
    "": "TXT",
    ".txt": "TXT",
    ".csv": "CSV",
    ".tsv": "CSV",
    ".json": "JSON",
    ".jsonl": "JSONL",
    ".ndjson": "JSONL",
    ".parquet": "Parquet",
}
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_SEARCH = 20

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_PROMPT))


class Record(NamedTuple):
    place: str
    """Such as "line 12"."""
    value: Any
    problem: str | None = None


@dataclass(frozen=True, kw_only=True)
class TableReader:
    """Reads one file. The fields are all that differs between one kind of table and another."""

    name: str
    content: bytes | None
    """Given for an upload; otherwise `name` is a path."""
    formats: tuple[Format, ...]
    known_columns: Collection[str]
    """A CSV file's header is the first row that names one of these."""
    without_header: Callable[[str], Iterable[Record]]
    """Takes the text of a CSV file that has no such row, and reads or refuses it."""
    stream_jsonl: bool = False
    """Streamed JSONL may have any size, but must be Unicode: detecting another encoding takes the whole file."""

    def records(self) -> Iterator[Record]:
        file_format = _FORMATS.get(PurePath(self.name).suffix.lower())
        if file_format not in self.formats:
            raise InspectorError(
                f"{self.name} is not a {listed(self.formats, 'or')} file. From a spreadsheet, save it as CSV."
            )
        readers = {
            "TXT": self._txt,
            "CSV": self._csv,
            "JSON": self._json,
            "JSONL": self._jsonl,
            "Parquet": self._parquet,
        }
        try:
            yield from readers[file_format]()
        except OSError as error:
            raise InspectorError(f"Cannot read {self.name}: {error.strerror or gist(error)}.") from None

    def _txt(self) -> Iterable[Record]:
        return (Record(f"line {number}", line) for number, line in enumerate(text_lines(self._text()), 1))

    def _csv(self) -> Iterable[Record]:
        text = self._text()
        return _csv_records(text, self.name, self.known_columns) or self.without_header(text)

    def _json(self) -> Iterable[Record]:
        return _json_items(self._text(), self.name)

    def _jsonl(self) -> Iterable[Record]:
        if self.stream_jsonl:
            return self._streamed_jsonl()
        text = self._text()
        return _json_items(text, self.name) if _is_one_list(text) else _json_lines(text_lines(text))

    def _streamed_jsonl(self) -> Iterable[Record]:
        with self._open() as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(0)
            # A stray byte survives as a surrogate, which spoils its own row and no other.
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            lines = io.TextIOWrapper(file, encoding, errors)
            opening = lines.read(64)
            lines.seek(0)
            yield from self._json() if _is_one_list(opening) else _json_lines(lines)

    def _parquet(self) -> Iterable[Record]:
        import pyarrow.parquet

        with self._open() as file:
            try:
                batches = pyarrow.parquet.ParquetFile(file).iter_batches(1024)
                for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                    yield Record(f"row {number}", _with_plain_keys(row))
            except pyarrow.ArrowException as error:
                raise InspectorError(f"{self.name} cannot be read as Parquet: {gist(error)}") from None

    def _open(self) -> BinaryIO:
        return Path(self.name).expanduser().open("rb") if self.content is None else io.BytesIO(self.content)

    def _text(self) -> str:
        content = read_bounded(self.name, LARGEST_WHOLE_FILE) if self.content is None else self.content
        return decode_text(content, self.name)


def column_name(name: object) -> str:
    return str(name).strip().lower()


def _with_plain_keys(value: Any) -> Any:
    return {column_name(key): item for key, item in value.items()} if isinstance(value, dict) else value


def _json_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield Record(f"line {number}", _with_plain_keys(parse_json(line, "It")))
            except InspectorError as error:
                yield Record(f"line {number}", None, str(error))


def _is_one_list(opening: str) -> bool:
    """Whether a JSONL file that starts like this is one JSON list. A list of messages counts as a row instead."""
    return bool(re.match(r'\s*\[(?! *\{ *"(role|content)")', opening))


def _json_items(text: str, name: str) -> Iterator[Record]:
    """A list, an object around one list, or JSON lines under the wrong ending."""
    try:
        document = parse_json(text, name)
    except InspectorError:
        if not _starts_with_json_value(text):
            raise
        return _json_lines(text_lines(text))
    if isinstance(document, dict):
        lists = {key: value for key, value in _with_plain_keys(document).items() if isinstance(value, list)}
        is_wrapper = len(lists) == 1 and not lists.keys() & {"messages", "conversations"}
        document = next(iter(lists.values())) if is_wrapper else [document]
    if not isinstance(document, list):
        raise InspectorError(f"{name} must hold a JSON list.")
    return (Record(f"item {number}", _with_plain_keys(item)) for number, item in enumerate(document, 1))


def _starts_with_json_value(text: str) -> bool:
    try:
        json.JSONDecoder().raw_decode(text.lstrip(" \t\r\n"))
    except (ValueError, RecursionError):
        return False
    return True


def text_lines(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves form feeds and U+2028 inside their line."""
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


def _csv_records(text: str, name: str, known_columns: Collection[str]) -> Iterator[Record] | None:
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
    # A single column is not split: a spreadsheet leaves commas unquoted if its locale separates with semicolons.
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
