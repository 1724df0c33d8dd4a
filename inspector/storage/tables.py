"""The one reader of tables: TXT, CSV, JSON, JSONL and Parquet as people save them, each record with its place."""

import codecs
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Literal, NamedTuple, TextIO, cast

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import listed
from inspector.storage.csv_rows import NO_SEPARATOR, column_name, csv_rows, find_header
from inspector.storage.files import choose_encoding, decode_text, named_encoding, parse_json, read_bounded

Format = Literal["TXT", "CSV", "JSON", "JSONL", "Parquet"]

LARGEST_WHOLE_FILE = 512 * 2**20
LARGEST_ROW = 16 * 2**20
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
_FENCE = "```"  # closes a table that was copied from Markdown
_NOT_DECODED = "It has a stray byte, or the file is not UTF-8. Remove the byte, or name the file's encoding."
_TOO_LARGE = f"It is larger than the limit of {LARGEST_ROW >> 20} MiB for a row."
# chardet's statistics read no further. A stray byte after this spoils its own row and no other.
# Bytes that do not decode become a lone surrogate, which no text holds. "surrogateescape" fails on UTF-16.
_UNDECODED, _MARK_UNDECODED = "\udc80", "inspector.mark_undecoded"
codecs.register_error(_MARK_UNDECODED, lambda error: (_UNDECODED, cast(UnicodeDecodeError, error).end))


class Record(NamedTuple):
    place: str
    """Such as "line 12"."""
    value: Any
    problem: str | None = None


def split_place(place: str) -> tuple[str, int]:
    """What a place counts (lines, items or rows), and its number."""
    unit, _, number = place.partition(" ")
    return unit, int(number)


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
    """Streamed JSONL may have any size. It is Unicode, as JSON must be, so a stray byte spoils only its own row."""
    given_encoding: str | None = None

    @cached_property
    def encoding(self) -> str | None:
        """None for Parquet, which is not text."""
        if self._format == "Parquet":
            return None
        if self._format != "JSONL" or not self.stream_jsonl:
            return choose_encoding(self._whole, self.given_encoding)
        with self._open() as file:
            return named_encoding(self.given_encoding) or json.detect_encoding(file.read(4))

    @property
    def _format(self) -> Format:
        file_format = _FORMATS.get(PurePath(self.name).suffix.lower())
        if file_format not in self.formats:
            raise InspectorError(
                f"{self.name} is not a {listed(self.formats, 'or')} file. From a spreadsheet, save it as CSV."
            )
        return file_format

    def records(self) -> Iterator[Record]:
        readers = {
            "TXT": self._txt,
            "CSV": self._csv,
            "JSON": self._json,
            "JSONL": self._jsonl,
            "Parquet": self._parquet,
        }
        yield from readers[self._format]()

    def _txt(self) -> Iterable[Record]:
        return (Record(f"line {number}", line) for number, line in enumerate(text_lines(self._text()), 1) if line)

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
            lines = io.TextIOWrapper(file, self.encoding, _MARK_UNDECODED)
            opening = lines.read(64)
            lines.seek(0)
            yield from self._json() if _is_one_list(opening) else _json_lines(_bounded_lines(lines))

    def _parquet(self) -> Iterable[Record]:
        from inspector.storage.parquet_rows import parquet_rows  # imports pyarrow

        with self._open() as file:
            for number, row in enumerate(parquet_rows(file, self.name, LARGEST_ROW), 1):
                yield Record(f"row {number}", _with_plain_keys(row), _TOO_LARGE if row is None else None)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with Path(self.name).expanduser().open("rb") if self.content is None else io.BytesIO(self.content) as file:
                yield file
        except OSError as error:
            raise InspectorError(f"Cannot read {self.name}: {error.strerror or gist(error)}.") from None
        except UnicodeError as error:  # such as UTF-16 named for a file with no byte order mark
            raise InspectorError(f"Cannot read {self.name}: {gist(error)}.") from None

    @cached_property
    def _whole(self) -> bytes:
        return read_bounded(self.name, LARGEST_WHOLE_FILE) if self.content is None else self.content

    def _text(self) -> str:
        return decode_text(self._whole, self.name, self.encoding)


def _bounded_lines(file: TextIO) -> Iterator[str]:
    """A line over the limit is cut just past it, and the rest is never held."""
    while line := file.readline(LARGEST_ROW + 1):
        yield line
        while line and not line.endswith("\n"):
            line = file.readline(LARGEST_ROW)


def _with_plain_keys(value: Any) -> Any:
    return {column_name(key): item for key, item in value.items()} if isinstance(value, dict) else value


def _json_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if len(line) > LARGEST_ROW:
            yield Record(f"line {number}", None, _TOO_LARGE)
        elif _UNDECODED in line:
            yield Record(f"line {number}", None, _NOT_DECODED)
        elif line.strip():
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


def text_lines(text: str) -> Iterator[str]:
    """Unlike `splitlines`, this leaves form feeds and U+2028 inside their line."""
    return (line.removesuffix("\n") for line in io.StringIO(text, newline=None))


def _csv_records(text: str, name: str, known_columns: Collection[str]) -> Iterator[Record] | None:
    """The rows under the header, or None if no row names a known column."""
    if not (header := find_header(text, name, known_columns)):
        return None
    cells = header.cells
    columns = [column_name(cell) for cell in cells]
    if repeated := {column for column in known_columns if columns.count(column) > 1}:
        raise InspectorError(f"{name} has two columns called {min(repeated)}.")
    is_spaced = all(cell.startswith(" ") for cell in cells[1:]) and len(cells) > 1  # as in "id, prompt"
    # A single column is not split: a spreadsheet leaves commas unquoted if its locale separates with semicolons.
    rows = csv_rows(text, name, header.separator if len(columns) > 1 else NO_SEPARATOR, spaced=is_spaced)
    return (_record(row.line, row.cells, columns) for row in rows if row.line > header.line and row.cells != [_FENCE])


def csv_first_column(text: str, name: str) -> Iterator[Record]:
    """A file with no header, read as one column."""
    return (Record(f"line {row.line}", row.cells[0]) for row in csv_rows(text, name, NO_SEPARATOR))


def _record(line: int, cells: list[str], columns: list[str]) -> Record:
    if any(cell.strip() for cell in cells[len(columns) :]):
        return Record(
            f"line {line}", None, f"It has {len(cells)} cells under {len(columns)} columns: is a quote missing?"
        )
    return Record(f"line {line}", dict(zip(columns, cells, strict=False)))
