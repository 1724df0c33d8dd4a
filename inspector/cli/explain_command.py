"""The `explain` command. It must answer at once, so it imports little."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.api.explain import explain as explain_call
from inspector.calls.pasted import LARGEST_PASTE
from inspector.cli import options as opt
from inspector.cli.call_report import print_explanation
from inspector.cli.destination import Destination, exit_for
from inspector.cli.terminal import print_json
from inspector.common.errors import InspectorError
from inspector.storage.files import read_bounded


def explain(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A response, a raw stream, or a curl command with its output. - reads stdin."),
    ],
    request: Annotated[
        Path | None, Option(metavar="FILE", help="The request's JSON, or the curl command that sent it.")
    ] = None,
    ignore: opt.Ignore = None,
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Say why one call to a provider ended, and what to change. No model is needed. Exits with 1 on an error."""
    destination = Destination(save, name)
    if str(file) == str(request) == "-":
        raise InspectorError("Only one of FILE and --request can be read from stdin.")
    explanation = explain_call(_read(file), request and _read(request), ignore=ignore or ())
    with destination.keeping(explanation):
        print_json(explanation.document()) if json else print_explanation(explanation)
    exit_for(explanation, explanation.findings)


def _read(file: Path) -> bytes:
    return sys.stdin.buffer.read(LARGEST_PASTE + 1) if str(file) == "-" else read_bounded(file, LARGEST_PASTE)
