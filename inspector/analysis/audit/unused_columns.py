"""Columns that hold text which an audit leaves out."""

from collections.abc import Collection, Iterator
from typing import Any

from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding

_MOST_COLUMNS = 100
_CONVERSATION_NAMES = {
    *("system", "system_prompt", "history", "context", "instruction", "input", "output", "question", "answer"),
    *("prompt", "completion", "response", "messages", "conversations", "chosen", "rejected", "tools", "functions"),
    *("reasoning", "thinking"),
}


class UnusedColumns:
    """Each column is judged by its first value that is not empty."""

    def __init__(self) -> None:
        self._settled: set[str] = set()
        self._unused: list[str] = []

    def see(self, record: Any, used: Collection[str]) -> None:
        if type(record) is not dict or self._settled.issuperset(record) or len(self._settled) > _MOST_COLUMNS:
            return
        self._settled.update(used)
        for name in [name for name, value in record.items() if name not in self._settled and (value or value == 0)]:
            self._settled.add(name)
            if texts := [text.strip() for text in _texts(record[name])]:
                trained = "\n".join(_texts([record.get(column) for column in used]))
                if not all(text in trained for text in texts):
                    self._unused.append(name)

    def findings(self) -> Iterator[Finding]:
        for matters in (True, False):
            if names := [quote(it) for it in self._unused if (it in _CONVERSATION_NAMES) == matters]:
                shown = listed(names if len(names) < 10 else [*names[:8], "others"])
                yield Finding.of(
                    rules.COLUMN_IGNORED,
                    f"The {'column' if len(names) == 1 else 'columns'} {shown} {'is' if len(names) == 1 else 'are'} "
                    "left out.",
                    "This preset does not read that text, so it is in none of these figures.",
                    rules.COLUMN_IGNORED.remedy,
                    severity=None if matters else "note",
                )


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
