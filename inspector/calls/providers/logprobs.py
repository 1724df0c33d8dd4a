"""A token with its score and its alternatives, as OpenAI writes it and Ollama and llama.cpp copy it."""

from typing import Annotated

from msgspec import Meta

from inspector.calls.call import Json
from inspector.calls.events import Entry
from inspector.calls.providers.decoding import ABSENT, Fields, decode

_NOT_SCORED = -9999  # how OpenAI and vLLM write "too small to say"
_Bytes = list[Annotated[int, Meta(ge=0, le=255)]]


class Scored(Fields):
    token: str | None = None
    bytes: _Bytes | None = None
    logprob: float | None = None
    id: int | None = None
    top_logprobs: "list[Scored] | None" = None

    def entry(self) -> Entry:
        data = (self.token or "").encode() if self.bytes is None else bytes(self.bytes)
        return Entry(data, known_logprob(self.logprob), self.id, tuple(it.entry() for it in self.top_logprobs or ()))


def listed_entries(data: Json) -> list[Entry]:
    if data == ABSENT or not bytes(data).startswith(b"["):
        return []
    return [scored.entry() for scored in decode(data, list[Scored])]


def known_logprob(value: float | None) -> float | None:
    return min(value, 0.0) if value is not None and value > _NOT_SCORED else None
