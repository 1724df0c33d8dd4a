"""The one reader of tables: TXT, CSV, JSON, JSONL and Parquet as people save them, each record with its place."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any, AnyStr, BinaryIO, Literal, NamedTuple, cast

import msgspec
from msgspec import Raw

from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress, silent
from inspector.common.wording import listed
from inspector.storage.csv_rows import (
    LARGEST_ROW,
    NO_SEPARATOR,
    CsvRow,
    column_name,
    csv_rows,
    find_header,
    split_rows,
    valid_rows,
)
from inspector.storage.file_stream import (
    ALWAYS_EXPANDED,
    BLOCK,
    DamagedGzipError,
    FileStream,
    Utf8Stream,
    check_expansion,
)
from inspector.storage.files import choose_encoding, decode_text, named_encoding, parse_json, read_bounded
from inspector.storage.raw_json import document_rows, is_json

Format = Literal["TXT", "CSV", "JSON", "JSONL", "Parquet"]
RawRow = tuple[int, bytes | Raw, str | None]
"""A row's number, the row as JSON that is not parsed or checked yet, and why it could not be read."""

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
_FENCE = "```"  # closes a table that was copied from Markdown
_NOT_DECODED = "It has a stray byte, or the file is not UTF-8. Remove the byte, or name the file's encoding."
_TOO_LARGE = f"It is larger than the limit of {LARGEST_ROW >> 20} MiB for a row."
_OPENS_A_DOCUMENT = re.compile(rb'\s*(\[\s*[{\]]|{\s*\n|{\s*"data"\s*:\s*\[)')
_ROWS_BETWEEN_REPORTS = 1000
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

    def raw_rows(self, is_row: Callable[[Raw], bool], progress: Progress = silent) -> Iterator[RawRow]:
        """For logs: gzipped or not, "-" for stdin, and JSONL under any other ending. JSONL and CSV are streamed.

        `is_row` tells a file's only row from a list or object around its rows.
        """
        file_format = _FORMATS.get(PurePath(self.name.lower().removesuffix(".gz")).suffix)
        if self.content is not None:
            check_expansion(self.content, self.name)
        with self._open() as file, FileStream(file, self.name, progress) as stream:
            buffered: io.BufferedReader = io.BufferedReader(stream, BLOCK)
            number = 0
            try:
                if file_format == "Parquet":
                    is_in_place = file.seekable() and not stream.is_gzip
                    rows = self._raw_parquet(file if is_in_place else io.BytesIO(self._rest(buffered)), progress)
                elif file_format == "CSV":
                    rows = self._raw_csv(buffered)
                else:
                    rows = self._raw_json(buffered, file_format == "JSON", is_row, progress)
                for row in rows:
                    number = row[0]
                    yield row
            except DamagedGzipError as error:
                yield number + 1, b"", str(error)

    def _raw_json(
        self, file: io.BufferedReader, is_named_json: bool, is_row: Callable[[Raw], bool], progress: Progress
    ) -> Iterator[RawRow]:
        opening = file.peek()
        encoding = named_encoding(self.given_encoding) or json.detect_encoding(opening)
        if encoding.startswith("utf-8") and b"\0" in opening[:16]:
            raise InspectorError(f"{self.name} is not a {listed(self.formats, 'or')} file, nor one in gzip.")
        if not encoding.startswith("utf-8") or (b"\r" in opening and b"\n" not in opening):
            file = io.BufferedReader(Utf8Stream(io.TextIOWrapper(file, encoding, _MARK_UNDECODED)), BLOCK)
        elif opening.startswith(codecs.BOM_UTF8):
            file.read(len(codecs.BOM_UTF8))
        opening = file.peek()
        if (is_named_json or _OPENS_A_DOCUMENT.match(opening)) and not _starts_as_lines(opening):
            return self._raw_document(self._rest(file), is_row, progress)
        return _raw_lines(file)

    def _raw_document(self, content: bytes, is_row: Callable[[Raw], bool], progress: Progress) -> Iterator[RawRow]:
        rows = document_rows(content, self.name, is_row)
        for number, row in enumerate(rows, 1):
            if number % _ROWS_BETWEEN_REPORTS == 0:
                progress(f"Reading the rows of {self.name}", number / len(rows))
            yield _checked(number, bytes(row)) if len(rows) > 1 else _decodable(number, bytes(row))

    def _raw_csv(self, file: io.BufferedReader) -> Iterator[RawRow]:
        opening = file.peek()
        encoding = choose_encoding(opening, self.given_encoding)
        text = opening.decode(encoding, _MARK_UNDECODED)
        if not (header := find_header(text, self.name, self.known_columns)):
            self.without_header(text)
            return
        columns = _columns(header, self.name, self.known_columns)
        lines = _bounded_lines(io.TextIOWrapper(file, encoding, _MARK_UNDECODED), "\n")
        for row in _under_header(header, _rows_like(header, lines)):
            record, whole = _record(row.line, row.cells, columns), "".join(row.cells)
            if row.error:
                yield row.line, b"", f"It is not valid CSV: {row.error}. Check its quotes."
            elif len(whole) + len(row.cells) > LARGEST_ROW:
                yield row.line, b"", _TOO_LARGE
            elif record.problem or _UNDECODED in whole:
                yield row.line, b"", record.problem or _NOT_DECODED
            else:
                yield row.line, msgspec.json.encode({key: cell or None for key, cell in record.value.items()}), None

    def _raw_parquet(self, file: BinaryIO, progress: Progress) -> Iterator[RawRow]:
        from inspector.storage.parquet_rows import parquet_rows  # imports pyarrow

        for number, row in enumerate(parquet_rows(file, self.name, LARGEST_ROW, progress), 1):
            if row is None:
                yield number, b"", _TOO_LARGE
            else:  # some writers store text as bytes
                cells = {key: it.decode(errors="replace") if isinstance(it, bytes) else it for key, it in row.items()}
                yield number, msgspec.json.encode(cells, enc_hook=str), None

    def _rest(self, file: IO[bytes]) -> bytes:
        # An upload is not trusted to swell in memory as far as a file of the user's own.
        limit = LARGEST_WHOLE_FILE if self.content is None else max(len(self.content), ALWAYS_EXPANDED)
        content, limit = io.BytesIO(), min(limit, LARGEST_WHOLE_FILE)
        while block := file.read(BLOCK):
            content.write(block)
            if content.tell() > limit:
                raise InspectorError(
                    f"{self.name} is larger than the limit of {limit >> 20} MiB for a file that is read "
                    "whole. JSONL may have any size."
                )
        return content.getvalue()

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
            yield from self._json() if _is_one_list(opening) else _json_lines(_bounded_lines(lines, "\n"))

    def _parquet(self) -> Iterable[Record]:
        from inspector.storage.parquet_rows import parquet_rows  # imports pyarrow

        with self._open() as file:
            for number, row in enumerate(parquet_rows(file, self.name, LARGEST_ROW), 1):
                yield Record(f"row {number}", _with_plain_keys(row), _TOO_LARGE if row is None else None)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            if self.content is not None:
                yield io.BytesIO(self.content)
            elif self.name == "-":
                yield sys.stdin.buffer
            else:
                with Path(self.name).expanduser().open("rb") as file:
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


def _bounded_lines(file: IO[AnyStr], newline: AnyStr) -> Iterator[AnyStr]:
    """A line over the limit is cut just past it, and the rest is never held."""
    while line := file.readline(LARGEST_ROW + 1):
        yield line
        while line and not line.endswith(newline):
            line = file.readline(LARGEST_ROW)


def _raw_lines(file: IO[bytes]) -> Iterator[RawRow]:
    for number, line in enumerate(_bounded_lines(file, b"\n"), 1):
        if len(line) > LARGEST_ROW or not line.isascii():
            yield _checked(number, line)
        elif not line.isspace():
            yield number, line, None


def _starts_as_lines(opening: bytes) -> bool:
    """Whether the first line is a whole value with more after it, or a damaged row above two whole ones."""
    first, *later = [line for line in opening.lstrip().split(b"\n", 8) if line.strip()][:3] or [b""]
    return bool(later) and (is_json(first) or (len(later) == 2 and all(map(is_json, later))))


def _checked(number: int, row: bytes) -> RawRow:
    return (number, b"", _TOO_LARGE) if len(row) > LARGEST_ROW else _decodable(number, row)


def _decodable(number: int, row: bytes) -> RawRow:
    """msgspec does not look at the bytes of a text that it skips."""
    try:
        row.decode()
    except UnicodeDecodeError:
        return number, b"", _NOT_DECODED
    return number, row.removeprefix(codecs.BOM_UTF8), None  # files that were joined keep their marks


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
    columns = _columns(header, name, known_columns)
    rows = valid_rows(_rows_like(header, io.StringIO(text, newline=None)), name)
    return (_record(row.line, row.cells, columns) for row in _under_header(header, rows))


def _columns(header: CsvRow, name: str, known_columns: Collection[str]) -> list[str]:
    columns = [column_name(cell) for cell in header.cells]
    if repeated := {column for column in known_columns if columns.count(column) > 1}:
        raise InspectorError(f"{name} has two columns called {min(repeated)}.")
    return columns


def _rows_like(header: CsvRow, lines: Iterable[str]) -> Iterator[CsvRow]:
    cells = header.cells
    is_spaced = all(cell.startswith(" ") for cell in cells[1:]) and len(cells) > 1  # as in "id, prompt"
    # A single column is not split: a spreadsheet leaves commas unquoted if its locale separates with semicolons.
    return split_rows(lines, header.separator if len(cells) > 1 else NO_SEPARATOR, spaced=is_spaced)


def _under_header(header: CsvRow, rows: Iterable[CsvRow]) -> Iterator[CsvRow]:
    return (row for row in rows if row.line > header.line and row.cells != [_FENCE])


def csv_first_column(text: str, name: str) -> Iterator[Record]:
    """A file with no header, read as one column."""
    return (Record(f"line {row.line}", row.cells[0]) for row in csv_rows(text, name, NO_SEPARATOR))


def _record(line: int, cells: list[str], columns: list[str]) -> Record:
    if any(cell.strip() for cell in cells[len(columns) :]):
        return Record(
            f"line {line}", None, f"It has {len(cells)} cells under {len(columns)} columns: is a quote missing?"
        )
    return Record(f"line {line}", dict(zip(columns, cells, strict=False)))
