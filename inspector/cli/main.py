"""The command's entry point: which subcommands exist, and how bad input is reported."""

import atexit
import gc
import io
import sys
from typing import NoReturn

import typer
from rich.text import Text

from inspector.cli import (
    batch_commands,
    check_commands,
    dashboard_command,
    findings,
    saved_commands,
    tokenize_command,
    trace_commands,
)
from inspector.cli.destination import BAD_INPUT
from inspector.cli.terminal import discard, errors
from inspector.common.errors import InspectorError
from inspector.common.wording import inert

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(dashboard_command.dashboard)
app.command()(trace_commands.trace)
app.command()(trace_commands.replay)
app.command()(trace_commands.extend)
app.command()(trace_commands.branch)
app.command()(batch_commands.compare)
app.command()(batch_commands.forecast)
app.command()(tokenize_command.tokenize)
app.command()(check_commands.check)
app.command()(check_commands.audit)
app.command()(saved_commands.runs)
app.command()(saved_commands.show)
app.command()(findings.findings)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # model output may not fit the terminal's encoding
    # Garbage collection over torch's and transformers' objects takes a second on import, and another on exit.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="stop-inspector")
    except InspectorError as error:
        _fail(str(error))
    except OSError as error:  # files have their own messages, so this is most often a full disk behind stdout
        discard(sys.stdout)
        _fail(f"{error.filename or 'The output cannot be written'}: {error.strerror or error}.")


def _fail(message: str) -> NoReturn:
    errors.print(Text.assemble(("Error: ", "bold red"), inert(message)), soft_wrap=True)
    sys.exit(BAD_INPUT)
