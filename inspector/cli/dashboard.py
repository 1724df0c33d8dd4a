"""Opening the dashboard, from a checkout or from an installed wheel."""

from pathlib import Path
from typing import Annotated

import typer

_PACKAGE = Path(__file__).resolve().parent.parent


def dashboard(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Port on 127.0.0.1 [default: 8501].")] = None,
) -> None:
    """See why a language model's output ended where it did. With no command, opens the dashboard."""
    if context.invoked_subcommand:
        return
    from streamlit import net_util
    from streamlit.web.cli import main as streamlit

    # Streamlit would ask a public service for this machine's address whenever it meets an unknown Origin.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    installed = _PACKAGE / "dashboard" / "app.py"
    script = installed if installed.exists() else _PACKAGE.parent / "app.py"
    streamlit(["run", str(script), *([f"--server.port={port}"] if port else [])], prog_name="streamlit")
