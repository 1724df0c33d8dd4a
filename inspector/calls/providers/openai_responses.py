"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from inspector.calls.call import Call, Json
from inspector.calls.events import Event, text_event, unscored_event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import ABSENT, Fields, arguments_text, decode, free_form_arguments, seconds
from inspector.calls.providers.errors import Error, as_error, fail
from inspector.calls.providers.logprobs import listed_entries
from inspector.calls.providers.openai_chat import refuse
from inspector.trace.tool_calls import ToolCall

# Items that wait for the caller, unless the provider has put their output in the same response.
_TOOL_CALLS = frozenset(
    {"function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call"}
    | {"mcp_approval_request"}
)
_RUNNING = ("queued", "in_progress")


class _Part(Fields):
    text: str | None = None
    refusal: str | None = None
    logprobs: Raw = ABSENT


class _Item(Fields):
    type: str | None = None
    content: list[_Part] | str | None = None
    summary: list[_Part] | None = None
    name: str | None = None
    call_id: str | None = None
    execution: str | None = None
    arguments: Any = None
    input: str | None = None
    action: Any = None
    actions: Any = None
    operation: Any = None

    @property
    def parts(self) -> list[_Part]:
        return [_Part(self.content)] if isinstance(self.content, str) else self.content or []

    def tool_call(self) -> ToolCall:
        if self.type == "custom_tool_call":
            return ToolCall(self.name, free_form_arguments(self.input))
        given = self.action or self.actions or self.operation if self.arguments is None else self.arguments
        return ToolCall(self.name or self.type, arguments_text(given))


class _Details(Fields):
    reason: str | None = None
    reasoning_tokens: int | None = None


class _Usage(Fields):
    input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _Details | None = None


class _Format(Fields):
    type: str | None = None


class _Text(Fields):
    format: _Format | None = None


class _Response(Fields):
    status: str | None = None
    incomplete_details: _Details | None = None
    error: Error | str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    model: str | None = None
    created_at: float | str | None = None
    max_output_tokens: int | None = None
    text: _Text | None = None


class _Event(Fields):
    type: str = ""
    response: _Response | None = None
    output_index: int = 0
    item: _Item | None = None
    delta: str | None = None
    logprobs: Raw = ABSENT


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    response = _joined([decode(it, _Event) for it in documents]) if streamed else decode(documents[0], _Response)
    reason = (response.incomplete_details.reason if response.incomplete_details else None) or response.status
    if streamed and reason in _RUNNING:
        reason = None
    call = Call(
        api="openai-responses",
        outcome=outcome_of(reason, streamed),
        reported_reason=reason,
        model=response.model,
        created=seconds(response.created_at),
        streamed=streamed,
        has_text=response.output is not None and reason not in _RUNNING,
        max_tokens=response.max_output_tokens or None,
    )
    if reason in _RUNNING:
        call.inferred = "The response had not ended when it was fetched."
    if response.text and response.text.format:
        call.wants_json = response.text.format.type in ("json_object", "json_schema")
    if usage := response.usage:
        call.all_output_tokens, call.prompt_tokens = usage.output_tokens, usage.input_tokens
        call.reasoning_tokens = usage.output_tokens_details.reasoning_tokens if usage.output_tokens_details else None
    _read_output(call, response.output or [])
    if response.error and (error := as_error(response.error)):
        fail(call, error)
    return [call]


def _read_output(call: Call, items: list[_Item]) -> None:
    refusal = ""
    for item in items:
        if item.type == "message":
            for part in item.parts:
                call.answer += part.text or ""
                refusal += part.refusal or ""
        elif item.type == "reasoning":
            for part in item.parts or item.summary or ():
                call.reasoning += part.text or ""
        elif (item.type in _TOOL_CALLS or item.execution == "client") and not _is_answered(item, items):
            call.tool_calls += (item.tool_call(),)
        else:
            call.has_other_output = True
    if refusal:
        refuse(call, refusal)


def _is_answered(call: _Item, items: list[_Item]) -> bool:
    output = f"{call.type}_output"
    return any(it.type == output and it.call_id == call.call_id for it in items)


def _joined(stream: list[_Event]) -> _Response:
    """The last event repeats the whole output. Without it, the output is put together from the pieces."""
    response = next((event.response for event in reversed(stream) if event.response), _Response())
    if response.output and response.status not in _RUNNING:
        return response
    items: dict[int, _Item] = {}
    for event in stream:
        if event.item:
            items[event.output_index] = event.item
        elif event.delta:
            _add_delta(items.setdefault(event.output_index, _Item()), event, event.delta)
    response.output = [item for item in items.values() if item.type]
    return response


def _add_delta(item: _Item, event: _Event, delta: str) -> None:
    kind = event.type.removeprefix("response.").removesuffix(".delta")
    if kind == "function_call_arguments":
        item.type, item.arguments = "function_call", arguments_text(item.arguments) + delta
    elif kind == "custom_tool_call_input":
        item.type, item.input = "custom_tool_call", (item.input or "") + delta
    elif kind in ("output_text", "refusal") or kind.startswith("reasoning"):
        item.type, item.content = "reasoning" if kind.startswith("reasoning") else "message", item.parts
        item.content.append(_Part(refusal=delta) if kind == "refusal" else _Part(delta, logprobs=event.logprobs))


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    [call] = calls(documents, streamed)
    stream = [decode(it, _Event) for it in documents] if streamed else []
    found = [
        text_event("", event.delta or "", listed_entries(event.logprobs))
        for event in stream
        if event.type == "response.output_text.delta"
    ]
    if not any(event.entries for event in found):
        response = _joined(stream) if streamed else decode(documents[0], _Response)
        parts = [part for item in response.output or () if item.type == "message" for part in item.parts]
        found = [text_event("", part.text or part.refusal or "", listed_entries(part.logprobs)) for part in parts]
    return [text_event(call.reasoning, "", []), *found, text_event("", "", [], unscored_event(call).calls)]
