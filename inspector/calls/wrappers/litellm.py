"""LiteLLM's StandardLoggingPayload, which its callbacks write, and a row of its proxy's spend logs."""

import re

from inspector.calls.wrappers import pair
from inspector.calls.wrappers.flat import Choice, flat_calls
from inspector.calls.wrappers.row import (
    Columns,
    Reader,
    Reading,
    Row,
    as_count,
    as_text,
    body,
    mapping,
    parsed,
    to_json,
)

_NAMES = (
    *("call_type", "status", "model", "messages", "response", "model_parameters", "proxy_server_request", "stream"),
    *("error_str", "error_information", "metadata", "completion_tokens", "prompt_tokens"),
)
_GENERATES_NO_TEXT = re.compile("embed|image|moderation|transcription|speech|rerank|batch|file|mcp|search|ocr|video")
# What LiteLLM puts in place of a text, and of the middle of a long one.
_LEFT_OUT = re.compile(rb"redacted-by-litellm|litellm_truncated|truncated by litellm")
_NO_RESPONSE = {"text": "redacted-by-litellm"}


def reader(columns: Columns) -> Reader | None:
    if not (columns.have("call_type", "startTime") and columns.find("model_parameters", "response_cost", "spend")):
        return None
    keys = {name: key for name in _NAMES if (key := columns.find(name))}
    return lambda row: _read({name: row[key] for name, key in keys.items()})


def _read(row: Row) -> Reading:
    if _GENERATES_NO_TEXT.search(as_text(row["call_type"]) or ""):
        return [], None
    request = {"model": as_text(row.get("model"))} | mapping(parsed(row.get("model_parameters")))
    if messages := body(row.get("messages")):
        request["messages"] = pair.as_messages(messages)
    request = mapping(parsed(row.get("proxy_server_request"))) or request
    response = body(row.get("response"))
    if as_text(row.get("status")) == "failure":
        details = mapping(parsed(row.get("error_information")))
        details = details or mapping(mapping(parsed(row.get("metadata"))).get("error_information"))
        message = details.get("error_message") or as_text(row.get("error_str")) or "LiteLLM logged a failure."
        status = pair.http_status(to_json(details.get("error_code")))
        calls, response = pair.failed_call(str(message), to_json(request), status), None
    elif response is None or (len(response) < 50 and parsed(response) == _NO_RESPONSE):
        # Spend logs keep no response, and so no finish reason, unless store_prompts_in_spend_logs is on.
        counts = as_count(row.get("completion_tokens")), as_count(row.get("prompt_tokens"))
        calls, response = flat_calls([Choice(None, None)], request, *counts), None
    else:
        calls, _ = pair.read_pair(response, to_json(request), None)
    for call in calls:
        call.model = call.model or as_text(row.get("model"))
        call.streamed |= parsed(row.get("stream")) is True or request.get("stream") is True
        if response is not None and _LEFT_OUT.search(response):
            call.has_text, call.answer, call.reasoning, call.tool_calls = False, "", "", ()
    return calls, response
