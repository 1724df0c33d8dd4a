"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

from inspector.calls.call import Call, Json
from inspector.calls.events import Event, unscored_event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import Fields, arguments_text, decode
from inspector.trace.tool_calls import ToolCall


class _Block(Fields):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    name: str | None = None
    input: Any = None


class _Details(Fields):
    thinking_tokens: int | None = None


class _Usage(Fields):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _Details | None = None


class _StopDetails(Fields):
    explanation: str | None = None


class _Message(Fields):
    content: list[_Block] | str | None = None
    model: str | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None
    usage: _Usage | None = None


class _Delta(Fields):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None


class _Event(Fields):
    type: str | None = None
    message: _Message | None = None
    index: int = 0
    content_block: _Block | None = None
    delta: _Delta | None = None
    usage: _Usage | None = None


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    message = _joined([decode(it, _Event) for it in documents]) if streamed else decode(documents[0], _Message)
    call = Call(
        api="anthropic",
        outcome=outcome_of(message.stop_reason, streamed),
        reported_reason=message.stop_reason,
        matched=message.stop_sequence,
        model=message.model,
        streamed=streamed,
        error=message.stop_details.explanation if message.stop_details else None,
        has_text=message.content is not None,
    )
    if usage := message.usage:
        call.all_output_tokens = usage.output_tokens
        call.reasoning_tokens = usage.output_tokens_details.thinking_tokens if usage.output_tokens_details else None
        if usage.input_tokens is not None:
            cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
            call.prompt_tokens = usage.input_tokens + cached
    for block in _blocks(message):
        if block.type == "text":
            call.answer += block.text or ""
        elif block.type == "thinking":
            call.reasoning += block.thinking or ""
        elif block.type == "tool_use":
            call.tool_calls += (ToolCall(block.name, arguments_text(block.input)),)
        elif block.type != "redacted_thinking":
            call.has_other_output = True
    return [call]


def _blocks(message: _Message) -> list[_Block]:
    return [_Block("text", message.content)] if isinstance(message.content, str) else message.content or []


def _joined(stream: list[_Event]) -> _Message:
    message = next((event.message for event in stream if event.message), _Message())
    usage = message.usage = message.usage or _Usage()
    if not message.stop_reason:
        usage.output_tokens = None  # the first event counts only the first few
    blocks = dict(enumerate(_blocks(message)))
    pieces: dict[int, list[str]] = {}
    for event in stream:
        delta = event.delta
        if event.content_block:
            blocks[event.index] = event.content_block
        elif delta and event.type == "message_delta":
            message.stop_reason = delta.stop_reason or message.stop_reason
            message.stop_sequence = delta.stop_sequence or message.stop_sequence
            message.stop_details = delta.stop_details or message.stop_details
        elif delta and (piece := delta.text or delta.thinking or delta.partial_json):
            blocks.setdefault(event.index, _Block("text" if delta.text else "thinking" if delta.thinking else None))
            pieces.setdefault(event.index, []).append(piece)
        for name in _Usage.__struct_fields__ if event.usage else ():
            if (count := getattr(event.usage, name)) is not None:
                setattr(usage, name, count)
    for index, texts in pieces.items():
        block, text = blocks[index], "".join(texts)
        block.text, block.thinking, block.input = (block.text or "") + text, (block.thinking or "") + text, text
    message.content = list(blocks.values())
    return message


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    return [unscored_event(calls(documents, streamed)[0])]
