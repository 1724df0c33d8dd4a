"""Which key, if any, was set for a server, and the headers that carry it."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from inspector.common.errors import InspectorError
from inspector.trace.model_choice import AZURE_PATH, is_azure, server_address

KEYS_VARIABLE = "STOP_INSPECTOR_KEYS"
OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"

_VARIABLES = {ANTHROPIC: "ANTHROPIC_API_KEY", GEMINI: "GEMINI_API_KEY"}
_ENTRY = re.compile(r"([^=?]+://[^=?]+(?:\?api-version=[^=]+)?)=(.+)")


def key_for(address: str) -> str:
    """A key goes to the address that it was set for, and to no other. Empty if there is none."""
    key = _setting(_VARIABLES[address]) if address in _VARIABLES else ""
    if _is_openai(address):
        key = _setting("OPENAI_API_KEY") or key
    if _is_in_azure_resource(address):
        key = _setting("AZURE_OPENAI_API_KEY") or key
    for entry in _setting(KEYS_VARIABLE).split():
        if not (found := _ENTRY.fullmatch(entry)):
            raise InspectorError(f"{KEYS_VARIABLE} must hold URL=KEY pairs, separated by spaces.")
        if server_address(found[1]).partition("?")[0] == address.partition("?")[0]:
            key = found[2]
    return key


def headers_for(address: str, listing: bool = False) -> dict[str, str]:
    """`listing` is for the list of models, which Anthropic serves only through its own API."""
    key = key_for(address)
    if listing and address == ANTHROPIC:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    elif (is_azure(address) or _is_in_azure_resource(address)) and not key.startswith("eyJ"):  # an Entra ID token
        headers = {"api-key": key}
    else:
        headers = {"Authorization": f"Bearer {key}" if key else ""}
    if _is_openai(address):
        headers |= {"OpenAI-Organization": _setting("OPENAI_ORG_ID"), "OpenAI-Project": _setting("OPENAI_PROJECT_ID")}
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise InspectorError(f"The key for {address} holds a character that cannot be sent.")
    return {name: value for name, value in headers.items() if value}


def _is_openai(address: str) -> bool:
    with suppress(InspectorError):
        return address == server_address(_setting("OPENAI_BASE_URL") or OPENAI)
    return False


def _is_in_azure_resource(address: str) -> bool:
    """One key serves all the deployments of a resource."""
    with suppress(InspectorError):
        resource, asked = urlsplit(server_address(_setting("AZURE_OPENAI_ENDPOINT"))), urlsplit(address)
        root = AZURE_PATH.sub("", resource.path).removesuffix("/v1").removesuffix("/openai")
        is_same_host = (resource.scheme, resource.netloc) == (asked.scheme, asked.netloc)
        return is_same_host and asked.path.startswith(f"{root}/openai/")
    return False


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()
