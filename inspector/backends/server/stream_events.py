"""One event of a streamed answer, in one shape for chats and plain completions and for every server."""

import codecs
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from inspector.trace.steps import CallDelta

_NOT_SCORED = -9999  # how OpenAI and vLLM write "too small to say"
_REASONING_TYPES = ("thinking", "reasoning")


class Entry(NamedTuple):
    """A token as a server reports it."""

    data: bytes
    logprob: float | None
    token_id: int | None = None
    top: tuple["Entry", ...] = ()


class Event(NamedTuple):
    text: str
    entries: list[Entry]
    finish_reason: str | None
    matched: int | str | None
    """The stop token's id or the stop sequence, from servers that say."""
    generated: int | None
    """How many tokens so far."""
    reasoning: str = ""
    """The start of `text` that came as reasoning."""
    calls: tuple[CallDelta, ...] = ()
    reasoning_tokens: int | None = None


class _Scored(BaseModel):
    token: str = ""
    bytes: list[int] | None = None
    logprob: float | None = None
    id: int | None = None
    top_logprobs: list["_Scored"] | None = None

    def entry(self) -> Entry:
        data = self.token.encode(errors="replace") if self.bytes is None else bytes(self.bytes)
        return Entry(data, _logprob(self.logprob), self.id, tuple(it.entry() for it in self.top_logprobs or ()))


class _Logprobs(BaseModel):
    content: list[_Scored] | None = None
    refusal: list[_Scored] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(BaseModel):
    index: int | None = None
    function: _Function | None = None


class _ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None
    thinking: "str | list[_ContentPart] | None" = None

    @property
    def words(self) -> str:
        inner = self.thinking
        return "".join(it.words for it in inner) if isinstance(inner, list) else inner or self.text or ""


class _Message(BaseModel):
    reasoning: str | None = None
    reasoning_content: str | None = None
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None

    def texts(self) -> tuple[str, str]:
        """The reasoning and the answer."""
        parts = self.content if isinstance(self.content, list) else [_ContentPart(text=self.content)]
        thoughts = "".join(it.words for it in parts if it.type in _REASONING_TYPES)
        answer = "".join(it.words for it in parts if it.type not in _REASONING_TYPES)
        return self.reasoning or self.reasoning_content or thoughts, answer + (self.refusal or "")

    def calls(self) -> Iterator[CallDelta]:
        for place, call in enumerate(self.tool_calls or [_Call(function=self.function_call)]):
            if function := call.function:
                given = function.arguments
                arguments = json.dumps(given, ensure_ascii=False) if isinstance(given, dict) else given or ""
                yield CallDelta(
                    place if call.index is None else call.index, _valid(function.name or "") or None, _valid(arguments)
                )


class _Choice(BaseModel):
    text: str | None = None
    delta: _Message | None = None
    message: _Message | None = None
    logprobs: _Logprobs | None = None
    token_ids: list[int] | None = None
    finish_reason: str | None = None
    stop_reason: int | str | None = None
    matched_stop: int | str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Counts(BaseModel):
    completion_tokens_details: _Details | None = None
    reasoning_tokens: int | None = None
    completion_tokens: int | None = None
    predicted_n: int | None = None


class _Chunk(BaseModel):
    choices: list[_Choice]
    usage: _Counts | None = None
    timings: _Counts | None = None


def read_event(document: Any, latin1_fragments: bool = False) -> Event:
    """Raises ValueError for anything but a chunk or a whole answer."""
    chunk = _Chunk.model_validate(document)
    choice = chunk.choices[0] if chunk.choices else _Choice()
    said = choice.delta or choice.message or _Message(content=choice.text)
    reasoning, answer = said.texts()
    text = reasoning + answer
    entries = _entries(choice.logprobs or _Logprobs(), text if latin1_fragments else None)
    if choice.token_ids and len(choice.token_ids) == len(entries):
        entries = [entry._replace(token_id=n) for entry, n in zip(entries, choice.token_ids, strict=True)]
    count = chunk.usage.completion_tokens if chunk.usage else chunk.timings.predicted_n if chunk.timings else None
    matched = choice.matched_stop if choice.stop_reason is None else choice.stop_reason
    usage = chunk.usage or _Counts()
    spent = (usage.completion_tokens_details or _Details()).reasoning_tokens or usage.reasoning_tokens
    return Event(text, entries, choice.finish_reason, matched, count, reasoning, tuple(said.calls()), spent)


def _valid(text: str) -> str:
    """Without lone surrogates, which JSON allows and a stored trace does not."""
    return text.encode(errors="replace").decode()


def _entries(logprobs: _Logprobs, text: str | None) -> list[Entry]:
    if not logprobs.tokens:
        return [scored.entry() for scored in logprobs.content or logprobs.refusal or ()]
    unknown = [None] * len(logprobs.tokens)
    entries = []
    for token, logprob, top in zip(
        logprobs.tokens, logprobs.token_logprobs or unknown, logprobs.top_logprobs or unknown, strict=True
    ):
        data = _bytes_of(token, text)
        others = (Entry(data if it == token else _bytes_of(it), _logprob(value)) for it, value in (top or {}).items())
        entries.append(Entry(data, _logprob(logprob), top=tuple(others)))
    return entries


def _bytes_of(token: str, text: str | None = None) -> bytes:
    """Plain completions have no bytes. OpenAI escapes part of a character, and SGLang writes it as Latin-1."""
    if token.startswith("bytes:") and "\\x" in token:
        return codecs.decode(token.removeprefix("bytes:"), "unicode_escape").encode("latin-1")
    is_fragment = text is not None and token not in text and max(token, default="") <= "\xff"
    return token.encode("latin-1" if is_fragment else "utf-8", errors="replace")


def _logprob(value: float | None) -> float | None:
    return min(value, 0.0) if value is not None and value > _NOT_SCORED else None
