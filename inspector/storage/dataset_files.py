"""Rows of a fine-tuning file. JSONL and Parquet are streamed, so their size does not matter."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

from inspector.common.errors import InspectorError
from inspector.common.wording import listed
from inspector.storage.tables import TableReader


@dataclass(frozen=True)
class DataFile:
    name: str
    content: bytes | None = None
    """Given for an upload; otherwise `name` is a path."""

    def table(self, known_columns: Collection[str], encoding: str | None = None) -> TableReader:
        def refuse(text: str) -> NoReturn:
            first = text.lstrip().partition("\n")[0].strip()[:80]
            raise InspectorError(
                f"{self.name} has no column called {listed(known_columns, 'or')}. It starts {first!r}."
            )

        return TableReader(
            name=self.name,
            content=self.content,
            formats=("JSONL", "JSON", "CSV", "Parquet"),
            known_columns=known_columns,
            without_header=refuse,
            stream_jsonl=True,
            given_encoding=encoding,
        )
