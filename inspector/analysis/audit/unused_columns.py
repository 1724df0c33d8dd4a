"""Columns that hold text which an audit leaves out."""

from collections.abc import Collection, Iterator
from typing import Any

_MOST_COLUMNS = 100


class UnusedColumns:
    """Each column is judged by its first value that is not empty."""

    def __init__(self) -> None:
        self._settled: set[str] = set()
        self.names: list[str] = []

    def see(self, record: Any, used: Collection[str]) -> None:
        if type(record) is not dict or self._settled.issuperset(record) or len(self._settled) > _MOST_COLUMNS:
            return
        self._settled.update(used)
        for name in [name for name, value in record.items() if name not in self._settled and (value or value == 0)]:
            self._settled.add(name)
            if texts := [text.strip() for text in _texts(record[name])]:
                trained = "\n".join(_texts([record.get(column) for column in used]))
                if not all(text in trained for text in texts):
                    self.names.append(name)


def _texts(value: Any) -> Iterator[str]:
    """Without the names of roles. It does not recurse, since a row may nest to any depth."""
    values = [value]
    for item in values:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            values += [inner for key, inner in item.items() if key not in ("role", "from")]
        elif isinstance(item, list):
            values += item
