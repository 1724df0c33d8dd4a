"""Amazon Bedrock's Converse and ConverseStream APIs."""

from collections.abc import Sequence
from typing import Any

from inspector.calls.call import Call, Json
from inspector.calls.events import Event, unscored_event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import Fields, arguments_text, decode
from inspector.calls.providers.errors import Error, fail
from inspector.trace.tool_calls import ToolCall


class _Camel(Fields, rename="camel"):
    pass


class _Text(_Camel):
    text: str | None = None


class _Reasoning(_Text):
    reasoning_text: _Text | None = None


class _Citations(_Camel):
    content: list[_Text] | None = None


class _ToolUse(_Camel):
    name: str | None = None
    input: Any = None
    type: str | None = None


class _Block(_Text):
    """Or the start of one, or a piece of one."""

    reasoning_content: _Reasoning | None = None
    citations_content: _Citations | None = None
    tool_use: _ToolUse | None = None
    tool_result: Fields | None = None
    image: Fields | None = None
    video: Fields | None = None
    audio: Fields | None = None


class _Message(_Camel):
    content: list[_Block] | None = None


class _Output(_Camel):
    message: _Message | None = None


class _Usage(_Camel):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None


class _ModelFields(Fields):
    stop_sequence: str | None = None


class _Response(_Camel):
    """The last two events of a stream each hold some of these fields."""

    output: _Output | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    additional_model_response_fields: _ModelFields | None = None


class _Piece(_Camel):
    content_block_index: int = 0
    start: _Block | None = None
    delta: _Block | None = None


class _Event(_Camel):
    content_block_start: _Piece | None = None
    content_block_delta: _Piece | None = None
    message_stop: _Response | None = None
    metadata: _Response | None = None
    internal_server_exception: Error | None = None
    model_stream_error_exception: Error | None = None
    validation_exception: Error | None = None
    throttling_exception: Error | None = None
    service_unavailable_exception: Error | None = None


_EXCEPTIONS = {
    name: key
    for name, key in zip(_Event.__struct_fields__, _Event.__struct_encode_fields__, strict=True)
    if name.endswith("_exception")
}


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    stream = [decode(it, _Event) for it in documents] if streamed else []
    response = _joined(stream) if streamed else decode(documents[0], _Response)
    message = response.output.message if response.output else None
    model_fields = response.additional_model_response_fields
    call = Call(
        api="bedrock-converse",
        outcome=outcome_of(response.stop_reason, streamed),
        reported_reason=response.stop_reason,
        matched=model_fields.stop_sequence if model_fields else None,
        streamed=streamed,
        has_text=message is not None,
    )
    if usage := response.usage:
        call.all_output_tokens = usage.output_tokens
        if usage.input_tokens is not None:
            cached = (usage.cache_read_input_tokens or 0) + (usage.cache_write_input_tokens or 0)
            call.prompt_tokens = usage.input_tokens + cached
    for block in (message.content if message else None) or ():
        _read_block(call, block)
    for name, key in _EXCEPTIONS.items() if stream else ():
        if error := getattr(stream[-1], name):
            fail(call, Error(error.words, key))
    return [call]


def _read_block(call: Call, block: _Block) -> None:
    if block.text:
        call.answer += block.text
    elif reasoning := block.reasoning_content:
        call.reasoning += (reasoning.reasoning_text or reasoning).text or ""
    elif block.citations_content:
        call.answer += "".join(it.text or "" for it in block.citations_content.content or ())
    elif (tool := block.tool_use) and tool.type != "server_tool_use":
        call.tool_calls += (ToolCall(tool.name, arguments_text(tool.input) or "{}"),)
    elif tool or block.tool_result or block.image or block.video or block.audio:
        call.has_other_output = True


def _joined(stream: list[_Event]) -> _Response:
    response = next((event.message_stop for event in stream if event.message_stop), _Response())
    response.usage = next((event.metadata.usage for event in stream if event.metadata), None)
    blocks = []
    tools: dict[int, _ToolUse] = {}
    for event in stream:
        piece = event.content_block_start or event.content_block_delta
        if not piece or not (block := piece.start or piece.delta):
            continue
        if block.tool_use and (tool := tools.get(piece.content_block_index)) and piece.delta:
            tool.input = arguments_text(tool.input) + arguments_text(block.tool_use.input)
            continue
        if block.tool_use:
            tools[piece.content_block_index] = block.tool_use
        blocks.append(block)
    response.output = _Output(_Message(blocks))
    return response


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    return [unscored_event(calls(documents, streamed)[0])]
