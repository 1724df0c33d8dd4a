"""Which key, if any, was set for a server."""

import os
from contextlib import suppress

from inspector.common.errors import InspectorError
from inspector.trace.model_choice import server_address

KEYS_VARIABLE = "STOP_INSPECTOR_KEYS"
OPENAI = "https://api.openai.com/v1"


def headers_for(address: str) -> dict[str, str]:
    """A key goes to the address that it was set for, and to no other."""
    headers = {}
    with suppress(InspectorError):
        if address == server_address(os.environ.get("OPENAI_BASE_URL") or OPENAI):
            names = {"Authorization": "API_KEY", "OpenAI-Organization": "ORG_ID", "OpenAI-Project": "PROJECT_ID"}
            headers = {header: os.environ.get(f"OPENAI_{name}", "").strip() for header, name in names.items()}
    for entry in os.environ.get(KEYS_VARIABLE, "").split():
        url, _, key = entry.partition("=")
        if not key or "://" not in url:
            raise InspectorError(f"{KEYS_VARIABLE} must hold URL=KEY pairs, separated by spaces.")
        if server_address(url) == address:
            headers["Authorization"] = key
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise InspectorError(f"The key for {address} holds a character that cannot be sent.")
    return {name: f"Bearer {value}" if name == "Authorization" else value for name, value in headers.items() if value}
