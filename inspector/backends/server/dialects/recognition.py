"""Telling which kind of server an address has."""

from contextlib import suppress

from inspector.backends.server.dialects.dialect import Body, Dialect
from inspector.backends.server.dialects.llama_cpp import LlamaCpp
from inspector.backends.server.dialects.ollama import Ollama
from inspector.backends.server.dialects.vllm import Sglang, Vllm
from inspector.backends.server.endpoint import Endpoint, RefusedError, WebPageError
from inspector.common.errors import InspectorError
from inspector.trace.model_info import WELL_KNOWN_STOPS

_BY_OWNER: dict[str, type[Dialect]] = {"llamacpp": LlamaCpp, "vllm": Vllm, "sglang": Sglang}


def recognise(endpoint: Endpoint, model: str) -> Dialect:
    """The dialect, from `owned_by` in the model list. Plain OpenAI if a gateway hides that or the extra routes."""
    cards: dict[str, Body] = {}
    is_ollama = False
    try:
        with endpoint.explaining():
            cards = {str(card["id"]): dict(card) for card in endpoint.get("models")["data"] or ()}
        is_ollama = _is_ollama(endpoint, cards)
    except RefusedError as error:
        # A named model can do without the list. A web page in its place may hide a server that is still starting.
        if not model or isinstance(error, WebPageError):
            raise
    # A llama.cpp with one model answers with it under any name, and the trace must say what really ran.
    if len(cards) == 1 and (not model or any(card.get("owned_by") == "llamacpp" for card in cards.values())):
        model = next(iter(cards))
    known = f" It has {', '.join(list(cards)[:8])}." if cards else ""
    if not model:
        raise InspectorError(f"Name a model of the server, as in NAME@{endpoint.address}.{known}")
    card = cards.get(model, {})
    if is_ollama:
        try:
            with endpoint.explaining():
                return Ollama(endpoint, model, card)
        except RefusedError as error:
            if error.status != 404:
                raise
            raise InspectorError(
                f"Ollama at {endpoint.address} has no model {model}. Pull or create it.{known}"
            ) from None
    with suppress(RefusedError), endpoint.explaining():
        dialect = _BY_OWNER.get(str(card.get("owned_by")), Dialect)(endpoint, model, card)
        if dialect.has_tokenizer:
            dialect.ids_of(WELL_KNOWN_STOPS[0])
        return dialect
    return Dialect(endpoint, model, card)


def _is_ollama(endpoint: Endpoint, cards: dict[str, Body]) -> bool:
    """Its `owned_by` is any namespace, but each of its names has a tag. Only such a list is worth another request."""
    if all(":" in name and card.get("owned_by") not in _BY_OWNER for name, card in cards.items()):
        with suppress(InspectorError), endpoint.explaining():
            return bool(endpoint.get("/api/version")["version"])
    return False
