"""Opening the dashboard, from a checkout or from an installed wheel."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from inspector.cli.terminal import progress_line
from inspector.common.errors import InspectorError
from inspector.hosting import sharing
from inspector.hosting.exposure import is_loopback
from inspector.trace.model_choice import server_address
from inspector.tutorial.small_models import TOUR_MODELS

_PACKAGE = Path(__file__).resolve().parent.parent


def dashboard(
    context: typer.Context,
    port: Annotated[int | None, Option(min=1, max=65535, help="The port to listen on [default: 8501].")] = None,
    address: Annotated[
        str | None,
        Option(help="Where to listen [default: 127.0.0.1, or everywhere with --share]."),
    ] = None,
    share: Annotated[bool, Option("--share", help="Serve a team, who need the access link that is printed.")] = False,
    model: Annotated[
        list[str] | None, Option(help="A model that visitors may use, or NAME@URL. Repeatable [default: the tour's].")
    ] = None,
    server: Annotated[list[str] | None, Option(help="A server whose models visitors may use. Repeatable.")] = None,
    max_tokens: Annotated[int | None, Option(help="A visitor's cap on one answer [default: 1,024].")] = None,
    max_samples: Annotated[int | None, Option(help="A visitor's cap on samples or prompts [default: 256].")] = None,
    warm: Annotated[bool, Option("--warm", help="First fetch and run everything that the tour shows.")] = False,
) -> None:
    """See why a language model's output ended where it did. With no command, opens the dashboard."""
    if context.invoked_subcommand:
        return
    address = address or ("0.0.0.0" if share else None)
    models = [*(model or ()), *map(server_address, server or ())]
    if share or (address and not is_loopback(address)):
        terms = sharing.Terms.of(models, max_tokens, max_samples)
        sharing.share(terms.also(TOUR_MODELS) if warm else terms)
    elif models or max_tokens is not None or max_samples is not None:
        raise InspectorError("--model, --server and the caps say what visitors may use, so they need --share.")
    if warm:
        from inspector.ui.tour.shared_runs import warm_up

        with progress_line() as progress:
            warm_up(progress)

    from streamlit.web.cli import main as streamlit

    installed = _PACKAGE / "dashboard" / "app.py"
    script = installed if installed.exists() else _PACKAGE.parent / "app.py"
    flags = [f"--server.{name}={value}" for name, value in {"port": port, "address": address}.items() if value]
    streamlit(["run", str(script), *flags], prog_name="streamlit")
