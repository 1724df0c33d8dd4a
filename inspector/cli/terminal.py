"""Results on stdout, progress on stderr. Nothing printed here is read as markup."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inspector.common.progress import Progress
from inspector.common.wording import inert, one_line


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has all that it wants. rich would exit with 1, which here means that an error was found."""
        discard(self.file)


output = _Console(markup=False, emoji=False, highlight=False)
errors = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def discard(stream: IO[str]) -> None:
    """Send what is still buffered, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_json(document: object) -> None:
    try:
        print(json.dumps(document, allow_nan=False), flush=True)
    except BrokenPipeError:
        discard(sys.stdout)


def print_line(text: str, style: str = "") -> None:
    output.print(Text(inert(text), style), soft_wrap=True)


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
