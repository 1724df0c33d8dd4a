"""A provider's response with nothing around it, or with a logger's fields added to its own."""

from msgspec import Raw

from inspector.calls.wrappers import pair
from inspector.calls.wrappers.row import Columns, Reader, Reading, Row, as_text, body, is_string, to_json
from inspector.storage.raw_json import NOT_JSON, split_list, split_object

_OWN_FIELDS = (
    ("choices",),  # OpenAI's Chat and Completions
    ("object", "output"),  # OpenAI's Responses
    ("output", "incomplete_details"),
    ("stop_reason", "content", "role"),  # Anthropic
    ("stop_reason", "content", "type"),
    ("stop_reason", "content", "usage"),
    ("candidates",),  # Gemini
    ("promptFeedback",),
    ("stopReason", "output", "usage"),  # Bedrock
    ("stopReason", "output", "metrics"),
    ("done", "message"),  # Ollama
    ("done", "response", "model"),
)
_NESTED = ("choices", "candidates")
_FIRST_EVENTS = (
    ("object", "chat.completion.chunk"),
    ("type", "message_start"),
    ("type", "response.created"),
    ("done", "false"),
)


def is_stream(value: Raw) -> bool:
    """Whether a list holds the events of one call, and not the rows of a log."""
    try:
        first = split_object(split_list(value)[0])
    except (*NOT_JSON, IndexError):
        return False
    if "candidates" in first:  # Gemini's events look like whole responses, but have no reason until the end
        return b'"finishReason"' not in bytes(first["candidates"])
    return "messageStart" in first or any(as_text(first.get(key)) == mark for key, mark in _FIRST_EVENTS)


def reader(columns: Columns) -> Reader | None:
    is_wrapped = columns.find("response") and (columns.find("request") or not columns.find("done"))
    is_error = columns.find("error") and not columns.find(*pair.RESPONSE, *pair.REQUEST, "finish_reason", "text")
    if is_wrapped or not (is_error or any(columns.have(*names) for names in _OWN_FIELDS)):
        return None
    request, status, nested = columns.find("request"), columns.find(*pair.STATUS), columns.find(*_NESTED)

    def read(row: Row) -> Reading:
        if nested and is_string(row[nested]):  # from a table, with JSON in its cells
            row = {key: held for key, value in row.items() if (held := body(value)) is not None}
        return pair.read_pair(to_json(row), body(row.get(request)), pair.http_status(row.get(status)))

    return read
