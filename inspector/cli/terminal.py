"""Results on stdout, progress on stderr. Nothing printed here is read as markup."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inspector.common.progress import Progress
from inspector.common.wording import one_line

output = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(document: object) -> None:
    print(json.dumps(document, allow_nan=False))


def plain_table(*columns: str) -> Table:
    """A column whose name starts with `>` holds numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column.removeprefix(">"), justify="right" if column[:1] == ">" else "left", overflow="fold")
    return table


@contextmanager
def progress_line() -> Iterator[Progress]:
    """A spinner that disappears afterwards, and prints nothing when stderr is not a terminal."""
    with errors.status("Starting") as status:

        def report(activity: str, share: float | None) -> None:
            status.update(Text(one_line(activity) + ("" if share is None else f" {share:.0%}")))

        yield report
