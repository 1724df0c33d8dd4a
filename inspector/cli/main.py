"""The command's entry point: which subcommands exist, and how bad input is reported."""

import atexit
import gc
import io
import sys

import typer
from rich.text import Text

from inspector.cli import checks, dashboard, runs, surveys, tokenize, tracing
from inspector.cli.terminal import errors
from inspector.common.errors import InspectorError
from inspector.common.wording import inert

BAD_INPUT = 2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(dashboard.dashboard)
app.command()(tracing.trace)
app.command()(tracing.replay)
app.command()(tracing.extend)
app.command()(tracing.branch)
app.command()(runs.runs)
app.command()(surveys.compare)
app.command()(surveys.forecast)
app.command()(tokenize.tokenize)
app.command()(checks.check)
app.command()(checks.audit)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # model output may not fit the terminal's encoding
    # Searching torch's and transformers' objects for garbage takes a second on import, and another on exit.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="stop-inspector")
    except InspectorError as error:
        errors.print(Text.assemble(("Error: ", "bold red"), inert(str(error))), soft_wrap=True)
        sys.exit(BAD_INPUT)
