"""OpenTelemetry's GenAI spans: as its SDKs print them, as OTLP exports them, and with OpenLLMetry's older names."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from inspector.calls.wrappers import pair
from inspector.calls.wrappers.flat import Choice, flat_calls
from inspector.calls.wrappers.row import Columns, Reader, Reading, Row, as_count, as_text, mapping, parsed, to_json
from inspector.storage.raw_json import split_object

Attributes = dict[str, Any]

_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")  # an agent's span repeats its calls
_SETTINGS = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "stream")
_ERROR_CODES = (2, "2", "ERROR", "Error", "STATUS_CODE_ERROR")
_PLAIN_PARTS = ("text", "reasoning", "tool_call")


def spans_in(row: Row) -> list[Row]:
    """Each span as one flat row, with its own and its resource's attributes as fields."""
    columns = Columns(row)
    if key := columns.find("resourceSpans"):
        return [
            _flat_span(span, mapping(group.get("resource")))
            for group in _objects(parsed(row[key]))
            for scope in _objects(group.get("scopeSpans") or group.get("scope_spans"))
            for span in _objects(scope.get("spans"))
        ]
    span = {key: parsed(value) for key, value in row.items()}
    span["attributes"] = span.pop(columns.find("attributes", "span_attributes"))
    return [_flat_span(span, mapping(span.get("resource")))]


def holds_spans(columns: Columns) -> bool:
    is_span = columns.find("attributes", "span_attributes") and columns.find("span_id", "trace_id", "context", "name")
    has_response = columns.find("response", "request", "choices")
    return bool((is_span and not has_response) or columns.find("resourceSpans"))


def _flat_span(span: Attributes, resource: Attributes) -> Row:
    own, shared = _attributes(span.get("attributes")), _attributes(resource.get("attributes"))
    return split_object(to_json(shared | own | span | {"attributes": own, "resource": {"attributes": shared}}))


def _attributes(given: Any) -> Attributes:
    if isinstance(given, dict):
        return given
    return {str(it.get("key")): _otlp_value(it.get("value")) for it in _objects(given)}


def _otlp_value(value: Any) -> Any:
    """OTLP puts each value under its type's name, and writes whole numbers as strings."""
    kind, held = next(((kind, it) for kind, it in mapping(value).items() if it is not None), ("", None))
    if kind.startswith("array"):
        return [_otlp_value(it) for it in _objects(mapping(held).get("values"))]
    if kind.startswith("kvlist"):
        return _attributes(mapping(held).get("values"))
    return int(str(held)) if kind.startswith("int") and re.fullmatch(r"-?[0-9]{1,19}", str(held)) else held


def reader(columns: Columns) -> Reader | None:
    """For a flat span, which is also how tracing tools export a table."""
    keys = {name: key for key in columns.keys if (name := key.lower().removeprefix("attributes.")) != "attributes"}
    if not any(name.startswith(("gen_ai.", "llm.request.")) for name in keys):
        return None
    return lambda row: _read({name: row[key] for name, key in keys.items()})


def _read(span: Row) -> Reading:
    operation = _first(span, "gen_ai.operation.name", "llm.request.type")
    choices = _choices(span)
    if operation not in _OPERATIONS and (operation or not choices):
        return [], None
    request, status = _request(span), mapping(_first(span, "status"))
    has_failed = _first(span, "error.type") or status.get("code", status.get("status_code")) in _ERROR_CODES
    if has_failed and not any(choice.finish_reason for choice in choices):
        message = status.get("message") or status.get("description") or _first(span, "error.type")
        calls = pair.failed_call(str(message or "The span's status is an error."), to_json(request))
    else:
        calls = flat_calls(
            choices or [Choice(None, None)],
            request,
            _count(span, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
            _count(span, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
            _count(span, "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
        )
    for call in calls:
        call.model = _text(span, "gen_ai.response.model") or call.model or _text(span, "gen_ai.request.model")
        call.streamed = _first(span, "gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming") is True
    return calls, None


def _choices(span: Row) -> list[Choice]:
    said = [_choice(it) for it in _objects(_first(span, "gen_ai.output.messages"))]
    said = said or _numbered_choices(span)
    given = _first(span, "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
    reasons = [str(it) if it else None for it in (given if isinstance(given, list) else [given] if given else [])]
    if not said:
        return [Choice(reason, None) for reason in reasons]
    if len(reasons) != len(said):
        return said
    return [it._replace(finish_reason=reason or it.finish_reason) for it, reason in zip(said, reasons, strict=True)]


def _choice(message: Attributes) -> Choice:
    parts = _objects(message.get("parts"))
    return Choice(
        str(message.get("finish_reason") or "") or None,
        _joined(parts, "text"),
        _joined(parts, "reasoning"),
        [(str(it.get("name")), _arguments(it.get("arguments"))) for it in parts if it.get("type") == "tool_call"],
        any(it.get("type") not in _PLAIN_PARTS for it in parts),
    )


def _numbered_choices(span: Row) -> list[Choice]:
    choices = [_numbered_choice(span, prefix) for prefix in _numbered(span, "gen_ai.completion")]
    is_anthropic = (_text(span, "gen_ai.system") or "").lower() == "anthropic"
    if len(choices) < 2 or not (is_anthropic or any(it.reasoning for it in choices)):
        return choices
    # Anthropic has no choices: OpenLLMetry numbers the blocks of one message.
    texts = [it.text for it in choices if it.text is not None]
    whole = Choice(
        next((it.finish_reason for it in choices if it.finish_reason), None),
        "".join(texts) if texts else None,
        "".join(it.reasoning for it in choices),
        [call for it in choices for call in it.tool_calls],
    )
    return [whole]


def _numbered_choice(span: Row, prefix: str) -> Choice:
    reason, text = _text(span, f"{prefix}.finish_reason"), _text(span, f"{prefix}.content")
    if text and _text(span, f"{prefix}.role") == "thinking":
        return Choice(reason, "", text)
    calls = [
        (_text(span, f"{it}.name"), _text(span, f"{it}.arguments") or "")
        for it in _numbered(span, f"{prefix}.tool_calls")
    ]
    return Choice(reason, "" if calls and text is None else text, "", calls)


def _request(span: Row) -> Attributes:
    system = _joined(_objects(_first(span, "gen_ai.system_instructions")), "text")
    messages = [{"role": "system", "content": system}] if system else []
    messages += [it for turn in _objects(_first(span, "gen_ai.input.messages")) for it in _chat_messages(turn)]
    messages += [
        {"role": _text(span, f"{prefix}.role") or "user", "content": _text(span, f"{prefix}.content") or ""}
        for prefix in _numbered(span, "gen_ai.prompt")
    ]
    tools = [it for it in _objects(_first(span, "gen_ai.tool.definitions")) if it.get("type") == "function"]
    schema = mapping(_first(span, "gen_ai.request.structured_output_schema"))  # or any other response_format
    wants_json = _first(span, "gen_ai.output.type") == "json" or (schema and schema.get("type") != "text")
    request = {
        "model": _text(span, "gen_ai.request.model"),
        "messages": messages,
        "tools": [it if "function" in it else {"type": it.pop("type"), "function": it} for it in tools],
        "max_tokens": _count(span, "gen_ai.request.max_tokens", "gen_ai.request.max_completion_tokens"),
        "stop": _first(span, "gen_ai.request.stop_sequences", "llm.chat.stop_sequences"),
        "response_format": {"type": "json_object"} if wants_json else None,
        **{name: _first(span, f"gen_ai.request.{name}") for name in _SETTINGS},
    }
    return {name: value for name, value in request.items() if value not in (None, [])}


def _chat_messages(turn: Attributes) -> Iterator[Attributes]:
    parts = _objects(turn.get("parts"))
    results = [it for it in parts if it.get("type") == "tool_call_response"]
    for it in results:
        yield {
            "role": "tool",
            "tool_call_id": it.get("id"),
            "content": _arguments(it.get("response", it.get("result"))),
        }
    calls = [
        {"id": it.get("id"), "type": "function", "function": {"name": it.get("name"), "arguments": arguments}}
        for it in parts
        if it.get("type") == "tool_call" and (arguments := _arguments(it.get("arguments"))) is not None
    ]
    if len(parts) > len(results):
        yield {"role": turn.get("role"), "content": _joined(parts, "text")} | ({"tool_calls": calls} if calls else {})


def _numbered(span: Row, name: str) -> list[str]:
    """The prefixes `name.0`, `name.1` and so on that the span has, in order."""
    numbered = re.compile(re.escape(name) + r"\.([0-9]{1,6})\.")
    numbers = {int(found[1]) for key, value in span.items() if (found := numbered.match(key)) and parsed(value)}
    return [f"{name}.{number}" for number in sorted(numbers)]


def _first(span: Row, *names: str) -> Any:
    return next((value for name in names if (value := parsed(span.get(name))) is not None), None)


def _text(span: Row, name: str) -> str | None:
    return as_text(span.get(name))


def _count(span: Row, *names: str) -> int | None:
    return next((count for name in names if (count := as_count(span.get(name))) is not None), None)


def _joined(parts: list[Attributes], kind: str) -> str:
    return "".join(str(it.get("content") or "") for it in parts if it.get("type") == kind)


def _arguments(given: Any) -> str:
    return given if isinstance(given, str) else msgspec.json.encode({} if given is None else given).decode()


def _objects(value: Any) -> list[Attributes]:
    return [it for it in value if isinstance(it, dict)] if isinstance(value, list) else []
