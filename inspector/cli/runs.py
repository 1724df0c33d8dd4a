"""The `runs` command, and opening a saved run wherever a trace file is expected."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from inspector.cli import options as opt
from inspector.cli.terminal import output, plain_table, print_json
from inspector.common.wording import one_line
from inspector.storage.result_file import open_trace
from inspector.storage.run_database import SavedRuns
from inspector.trace.trace import Trace


def runs(
    delete: Annotated[str | None, Option(metavar="ID", help="Delete this run first.")] = None,
    json: opt.Json = False,
) -> None:
    """List the saved runs. `replay ID` shows or exports one."""
    store = SavedRuns()
    if delete is not None:
        store.delete(delete)
    if json:
        print_json({"runs": [run._asdict() for run in store.list()]})
        return
    table = plain_table("id", "name", "saved", "model", "verdict")
    for run in store.list():
        table.add_row(*map(one_line, (run.id, run.name, run.saved_at[:10], run.model, run.verdict)))
    output.print(table if table.rows else "No runs are saved. Save one in the dashboard, or with --name.")


def open_run(file: Path) -> Trace:
    is_id = re.fullmatch("[0-9a-f]{12}", str(file)) and not file.exists()
    return SavedRuns().open(str(file)) if is_id else open_trace(file)
