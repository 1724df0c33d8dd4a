"""The command's entry point: which subcommands exist, and how bad input is reported."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import NoReturn

import typer
from rich.text import Text

from inspector.cli.destination import BAD_INPUT
from inspector.cli.terminal import discard, errors
from inspector.common.errors import InspectorError
from inspector.common.wording import inert

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
_COMMANDS = {
    **dict.fromkeys(("trace", "replay", "extend", "branch"), "trace_commands"),
    **dict.fromkeys(("compare", "forecast"), "batch_commands"),
    "gate": "gate_command",
    "suggest": "suggest_command",
    "track": "track_command",
    "explain": "explain_command",
    "logs": "logs_command",
    "tokenize": "tokenize_command",
    **dict.fromkeys(("check", "audit"), "check_commands"),
    **dict.fromkeys(("runs", "show"), "saved_commands"),
    "findings": "findings",
}
"""Each command, and the module in this package that has a function of its name."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # model output may not fit the terminal's encoding
    # Garbage collection over torch's and transformers' objects takes a second on import, and another on exit.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        _app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="stop-inspector")
    except InspectorError as error:
        _fail(str(error))
    except OSError as error:  # files have their own messages, so this is most often a full disk behind stdout
        discard(sys.stdout)
        _fail(f"{error.filename or 'The output cannot be written'}: {error.strerror or error}.")


def _app(arguments: list[str]) -> typer.Typer:
    """With only the command that is named first, since importing them all takes longer than `explain` runs."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    named = [name for name in arguments[:1] if name in _COMMANDS]
    if named:
        app.callback()(lambda: None)  # without a callback, typer makes a lone command the whole program
    else:
        app.callback(invoke_without_command=True)(import_module("inspector.cli.dashboard_command").dashboard)
    for name in named or _COMMANDS:
        app.command()(getattr(import_module(f"inspector.cli.{_COMMANDS[name]}"), name))
    return app


def _fail(message: str) -> NoReturn:
    errors.print(Text.assemble(("Error: ", "bold red"), inert(message)), soft_wrap=True)
    sys.exit(BAD_INPUT)
