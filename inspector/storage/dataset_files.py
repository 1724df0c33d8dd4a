"""Rows of a fine-tuning file. JSONL and Parquet are streamed, so their size does not matter."""

import io
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import listed
from inspector.storage import tables
from inspector.storage.files import decode_text, read_bounded
from inspector.storage.tables import Record

LARGEST_WHOLE_FILE = 512 * 2**20


@dataclass(frozen=True)
class DataFile:
    name: str
    content: bytes | None = None
    """Given for an upload; otherwise `name` is a path."""

    def records(self, known_columns: Collection[str]) -> Iterator[Record]:
        try:
            match PurePath(self.name).suffix.lower():
                case ".jsonl" | ".ndjson":
                    yield from self._json_lines()
                case ".parquet":
                    yield from self._parquet()
                case ".json":
                    yield from tables.json_items(self._text(), self.name)
                case ".csv" | ".tsv":
                    yield from self._csv(known_columns)
                case _:
                    raise InspectorError(f"{self.name} is not a JSONL, JSON, CSV or Parquet file.")
        except OSError as error:
            raise InspectorError(f"Cannot read {self.name}: {error.strerror or gist(error)}.") from None

    def _open(self) -> BinaryIO:
        return Path(self.name).expanduser().open("rb") if self.content is None else io.BytesIO(self.content)

    def _text(self) -> str:
        return decode_text(
            read_bounded(self.name, LARGEST_WHOLE_FILE) if self.content is None else self.content, self.name
        )

    def _json_lines(self) -> Iterator[Record]:
        with self._open() as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(0)
            # A stray byte survives as a surrogate, which spoils its own row and no other.
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            lines = io.TextIOWrapper(file, encoding, errors)
            is_one_list = tables.is_one_list(lines.read(64))
            lines.seek(0)
            yield from tables.json_items(self._text(), self.name) if is_one_list else tables.json_lines(lines)

    def _csv(self, known_columns: Collection[str]) -> Iterator[Record]:
        text = self._text()
        if (records := tables.csv_records(text, self.name, known_columns)) is None:
            first = text.lstrip().partition("\n")[0].strip()[:80]
            raise InspectorError(
                f"{self.name} has no column called {listed(known_columns, 'or')}. It starts {first!r}."
            )
        return records

    def _parquet(self) -> Iterator[Record]:
        import pyarrow.parquet

        with self._open() as file:
            try:
                batches = pyarrow.parquet.ParquetFile(file).iter_batches(1024)
                for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                    yield Record(f"row {number}", tables.with_plain_keys(row))
            except pyarrow.ArrowException as error:
                raise InspectorError(f"{self.name} cannot be read as Parquet: {gist(error)}") from None
