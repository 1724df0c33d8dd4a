"""What happens once when the dashboard starts, however it was started."""

import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from urllib.parse import urlencode

import streamlit as st
from streamlit import config, net_util

from inspector.common.wording import listed
from inspector.hosting import sharing
from inspector.hosting.exposure import listens_beyond_loopback, reachable_hosts
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import TOUR_MODELS

ACCESS_PARAMETER = "access"
_PRIVATE_HOSTS = ["localhost", "127.0.0.1"]
_LARGEST_SHARED_UPLOAD_MB = 32

_is_gated = False


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    global _is_gated
    _is_gated = True
    # Streamlit would ask a public service for this machine's address whenever it meets an unknown Origin.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    share_if_exposed()
    link = announce(st.get_option("server.port"))
    if not st.get_option("server.headless"):
        webbrowser.open(link)
    yield


def share_if_exposed() -> bool:
    """Says whether sharing began just now."""
    begins = not sharing.terms() and listens_beyond_loopback(st.get_option("server.address"))
    if begins:
        sharing.share(sharing.Terms.of())
    if sharing.terms():
        if st.get_option("server.allowedHosts") == _PRIVATE_HOSTS:  # the cookie now keeps other sites out
            config.set_option("server.allowedHosts", [])
        config.set_option("server.maxUploadSize", _LARGEST_SHARED_UPLOAD_MB)
    return begins


def announce(port: int, everywhere: bool = False) -> str:
    """Print the dashboard's links, and return the one for this machine."""
    terms, scheme = sharing.terms(), "https" if st.get_option("server.sslCertFile") else "http"
    ending = st.get_option("server.baseUrlPath").strip("/") + (
        f"?{urlencode({ACCESS_PARAMETER: terms.secret})}" if terms else ""
    )
    hosts = reachable_hosts(None if everywhere else st.get_option("server.address"))
    links = [f"{scheme}://{host}:{port}/{ending}" for host in hosts]
    lines = ["Stop Inspector is at:", *(f"  {link}" for link in links)]
    if terms:
        lines.append(f"Anyone with such a link can use {listed(model.typed for model in terms.models)},")
        lines.append(f"for up to {terms.caps.tokens:,} tokens and {terms.caps.samples:,} samples in a run.")
        if unlisted := [name for name in TOUR_MODELS if not terms.allows(ModelChoice(name))]:
            lines.append(f"Warning: scenes of the tour that need {listed(unlisted, 'or')} will not play.")
            lines.append("Add --warm, or list those models too.")
    print("\n".join(lines), flush=True)
    return links[0]


@cache
def is_unguarded() -> bool:
    """Whether a page was run by itself, without app.py's gate, where other machines can reach it."""
    is_serving = "host" in st.context.headers
    return is_serving and not _is_gated and listens_beyond_loopback(st.get_option("server.address"))
