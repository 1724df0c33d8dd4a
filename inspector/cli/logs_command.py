"""`logs`: how many calls ended, and why."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from inspector.analysis.logs.log_counter import CallRow
from inspector.analysis.logs.thresholds import Threshold
from inspector.api.logs import read_logs
from inspector.cli import options as opt
from inspector.cli.destination import FOUND_AN_ERROR, Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import errors, progress_line
from inspector.common.errors import InspectorError
from inspector.common.wording import unescape
from inspector.storage.csv_output import writing_csv


def logs(
    files: Annotated[list[str], Argument(metavar="FILE...", help="JSONL, JSON, CSV or Parquet, gzipped or not.")],
    by: Annotated[list[str] | None, Option(metavar="PATH", help="Also group by this field. Repeatable.")] = None,
    field: Annotated[
        list[str] | None, Option(metavar="ROLE=PATH", help="Where another wrapper keeps the response, request, ...")
    ] = None,
    max_tokens: Annotated[int | None, Option(help="Show what this limit would have done.")] = None,
    stop: Annotated[list[str] | None, Option(help="Show what this stop sequence would have done.")] = None,
    fail_if: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Exit with 1 if, say, 'max_tokens>2%'. Repeatable.")
    ] = None,
    encoding: opt.Encoding = None,
    save: Annotated[Path | None, Option(help="Write each call as .csv, or the report as .json, .html or .md.")] = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    json: opt.Json = False,
) -> None:
    """Say how the calls in a log ended, what went wrong, and what max_tokens would let them finish."""
    thresholds = [Threshold.parse(typed) for typed in fail_if or ()]
    if ignored := next((it.name for it in thresholds if it.name in (ignore or ())), None):
        raise InspectorError(f"--fail-if counts {ignored}, which --ignore leaves out.")
    if save and any(Path(file).expanduser().resolve() == save.expanduser().resolve() for file in files):
        raise InspectorError(f"--save would replace the log {save}. Name another file.")
    rows_file = save if save and save.suffix.lower() == ".csv" else None
    destination = Destination(None if rows_file else save, name)
    with ExitStack() as stack, progress_line() as progress:
        write = stack.enter_context(writing_csv(rows_file, CallRow._fields)) if rows_file else None
        report = read_logs(
            files,
            by=by or (),
            fields=opt.pairs(field, "--field takes ROLE=PATH, such as response=data.body"),
            max_tokens=max_tokens,
            stop=[unescape(typed) for typed in stop or ()],
            ignore=ignore or (),
            encoding=encoding,
            on_call=write and (lambda row, call: write(row)),
            progress=progress,
        )
    with destination.keeping(report):
        print_result(report, json)
    exit_for(report)
    if breaches := [breach for threshold in thresholds if (breach := threshold.breach(report))]:
        errors.print("\n".join(breaches))
        raise Exit(FOUND_AN_ERROR)
