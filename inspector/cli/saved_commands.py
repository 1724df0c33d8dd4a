"""The commands for saved results: `runs` and `show`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.api.result_files import open_result
from inspector.api.saved_runs import SavedRuns
from inspector.cli import options as opt
from inspector.cli.destination import Destination
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import output, plain_table, print_json, print_line
from inspector.cli.trace_view import TraceView
from inspector.common.wording import one_line
from inspector.trace.result import Result
from inspector.trace.trace import Trace


def runs(
    delete: Annotated[str | None, Option(metavar="ID", help="Delete this run first.")] = None,
    json: opt.Json = False,
) -> None:
    """List the saved runs of every kind. `show ID` shows or exports one."""
    store = SavedRuns()
    if delete is not None:
        store.delete(delete)
    if json:
        print_json({"runs": [run._asdict() for run in store.list()]})
        return
    table = plain_table("id", "name", "kind", "saved", "model", "verdict")
    table.columns[0].no_wrap = True
    for run in store.list():
        table.add_row(*map(one_line, (run.id, run.name, run.kind, run.saved_at[:10], run.model, run.verdict)))
    output.print(table if table.rows else "No runs are saved. Save one in the dashboard, or with --name.")


def show(
    file: Annotated[Path, Argument(metavar="FILE", help="A result saved as JSON, or the id of a saved run.")],
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Show or export a saved result of any kind. No model is needed."""
    destination, result = Destination(save, name), open_saved(file)
    with destination.keeping(result):
        if isinstance(result, Trace):
            TraceView(json).show(result)
            return
        print_result(result, json)
        if result.problem and not json:
            print_line(result.problem, "red")


def open_saved(file: Path) -> Result:
    is_id = re.fullmatch("[0-9a-f]{12}", str(file)) and not file.exists()
    result: Result = SavedRuns().open(str(file)) if is_id else open_result(file)
    return result
