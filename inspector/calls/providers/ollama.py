"""Ollama's own /api/chat and /api/generate. A whole response is the same as the last event of a stream."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from inspector.calls.call import Call, Json
from inspector.calls.events import Entry, Event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import ABSENT, Fields, arguments_text, decode, seconds
from inspector.calls.providers.logprobs import listed_entries
from inspector.trace.steps import CallDelta
from inspector.trace.tool_calls import ToolCall

_LOST = "\ufffd".encode()


class _Function(Fields):
    name: str | None = None
    arguments: Any = None


class _ToolCall(Fields):
    function: _Function | None = None


class _Message(Fields):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_ToolCall] | None = None
    images: list[Raw] | None = None

    def called(self) -> tuple[ToolCall, ...]:
        functions = [it.function for it in self.tool_calls or () if it.function]
        return tuple(ToolCall(it.name, arguments_text(it.arguments) or "{}") for it in functions)


class _Chunk(Fields):
    model: str | None = None
    created_at: str | None = None
    message: _Message | None = None
    response: str | None = None
    thinking: str | None = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    logprobs: Raw = ABSENT

    @property
    def said(self) -> _Message:
        return self.message or _Message(self.response, self.thinking)


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    call = Call(api="ollama", outcome=outcome_of(None, streamed=True), streamed=streamed)
    for document in documents:
        chunk = decode(document, _Chunk)
        said = chunk.said
        call.answer += said.content or ""
        call.reasoning += said.thinking or ""
        call.tool_calls += said.called() if said.tool_calls else ()
        call.has_other_output = call.has_other_output or bool(said.images)
        call.model, call.created = call.model or chunk.model, call.created or seconds(chunk.created_at)
        if chunk.done:
            call.outcome, call.reported_reason = outcome_of(chunk.done_reason), chunk.done_reason or None
            call.all_output_tokens, call.prompt_tokens = chunk.eval_count, chunk.prompt_eval_count
            call.may_be_stop_sequence = True
    return [call]


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    return [_event(decode(it, _Chunk))._replace(finish_reason=None, generated=None) for it in documents]


def read_event(document: Any) -> Event:
    """One parsed event or whole answer of a live server. Raises ValueError for anything else, its errors included."""
    chunk = decode(json.dumps(document).encode(), _Chunk, tolerant=False)
    if chunk.done is None:
        raise ValueError("it does not say whether it is done")
    return _event(chunk)


def _event(chunk: _Chunk) -> Event:
    said = chunk.said
    reasoning = said.thinking or ""
    # Each call comes whole, and `ToolCallNumbers` tells apart those that share an index.
    deltas = tuple(CallDelta(0, it.name, it.arguments) for it in said.called())
    text, entries = reasoning + (said.content or ""), listed_entries(chunk.logprobs)
    entries = _with_own_bytes(entries, text.encode(errors="replace"))
    return Event(text, entries, chunk.done_reason or None, None, chunk.eval_count, reasoning, deltas)


def _with_own_bytes(entries: list[Entry], text: bytes) -> list[Entry]:
    """In logprobs, each byte of a split character is U+FFFD. The text has it whole, so the bytes are found there."""
    broken = [index for index, entry in enumerate(entries) if _LOST in entry.data]
    if not broken:
        return entries
    first, end = broken[0], broken[-1] + 1
    run = entries[first:end]
    patterns = [rb"[\x80-\xff]".join(map(re.escape, entry.data.split(_LOST))) for entry in run]
    before = b"".join(entry.data for entry in entries[:first])
    start = len(before) if text.startswith(before) else 0  # the text lacks the markers that Ollama parsed
    if b"".join(entry.data for entry in run) in text:  # the model did write U+FFFD
        return entries
    found = re.compile(b"".join(b"(%s)" % pattern for pattern in patterns)).search(text, start)
    # Ollama leaves out a character that was never finished.
    pieces = found.groups() if found else [entry.data.replace(_LOST, b"") for entry in run]
    return [*entries[:first], *map(_with_data, run, pieces), *entries[end:]]


def _with_data(entry: Entry, data: bytes) -> Entry:
    top = tuple(it._replace(data=data) if it[:2] == entry[:2] else it for it in entry.top)
    return entry._replace(data=data, top=top)
