"""A request and its response side by side: `{request, response, status}` and its other spellings."""

from msgspec import Raw

from inspector.calls.call import Call, Json
from inspector.calls.responses import read_calls
from inspector.calls.wrappers.row import (
    Columns,
    Reader,
    Reading,
    Row,
    as_count,
    as_text,
    body,
    is_object,
    parsed,
    to_json,
)
from inspector.common.errors import InspectorError

RESPONSE = (
    *("response", "response_body", "response_json", "response_data", "response_payload", "raw_response"),
    *("llm_response", "resp", "res", "output", "outputs", "completion", "result", "chunks", "events"),
)
REQUEST = (
    *("request", "request_body", "request_json", "request_data", "request_payload", "raw_request"),
    *("llm_request", "req", "input", "inputs", "messages", "prompt"),
)
STATUS = ("status_code", "http_status", "response_status", "status")
ERROR = ("error", "error_message", "exception")
_HTTP_STATUSES = range(100, 600)
_OTHER_FIELDS = "If the response is elsewhere, use --field response=PATH; if the log has none, --field text=PATH."


def reader(columns: Columns) -> Reader | None:
    response, request, status, error, model = (
        columns.find(*spellings) for spellings in (RESPONSE, REQUEST, STATUS, ERROR, ["model"])
    )
    if not response and not (request and error):
        return None

    def read(row: Row) -> Reading:
        calls, own = read_pair(
            body(row.get(response)),
            body(row.get(request)),
            http_status(row.get(status)) if status else None,
            row.get(error),
        )
        if model:
            for call in calls:
                call.model = call.model or as_text(row.get(model))
        return calls, own

    return read


def http_status(value: Raw | None) -> int | None:
    return status if (status := as_count(value)) is not None and status in _HTTP_STATUSES else None


def read_pair(response: Raw | None, request: Raw | None, status: int | None, error: Raw | None = None) -> Reading:
    if request is not None and not is_object(request):
        # A prompt alone does not say which limit and stop sequences were sent.
        calls, own = read_pair(response, None, status, error)
        for call in calls:
            call.request = to_json({"model": call.model, "messages": as_messages(request)})
        return calls, own
    if response is not None:
        try:
            return read_calls(response, request, status), response
        except InspectorError as cause:
            if not error_message(error):
                raise InspectorError(f"Its response cannot be read: {cause}. {_OTHER_FIELDS}") from None
    if (message := error_message(error)) is None and (status or 0) < 400:
        raise InspectorError("Its response is empty, and it names no error.")
    return failed_call(message or f"HTTP {status}", request, status), None


def as_messages(prompt: Raw) -> list[object]:
    value = parsed(prompt)
    is_chat = isinstance(value, list) and all(isinstance(it, dict) and "role" in it for it in value)
    return value if is_chat else [{"role": "user", "content": as_text(prompt)}]


def error_message(error: Raw | None) -> str | None:
    value = parsed(error)
    if isinstance(value, dict) and isinstance(value.get("message"), str):
        return str(value["message"])
    return as_text(error) if value else None


def failed_call(message: str, request: Json | None, status: int | None = None, code: str | None = None) -> list[Call]:
    """A call that got no response. The message may still say that the context was full, or a filter acted."""
    return read_calls(to_json({"error": {"message": message, "code": code}}), request, status)
