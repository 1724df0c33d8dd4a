"""A log that keeps a few facts of each call in columns, and not the provider's response."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from inspector.calls.call import Call, Outcome
from inspector.calls.responses import read_calls
from inspector.calls.wrappers import pair
from inspector.calls.wrappers.row import Columns, Reader, Reading, Row, as_count, as_text, body, is_object, to_json
from inspector.common.errors import InspectorError

SPELLINGS = {
    "finish_reason": ("finish_reason", "stop_reason", "done_reason"),
    "text": ("text", "response_text", "output_text", "answer", "completion", "response", "output", "content"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens"),
    "prompt": ("prompt", "messages", "input"),
}
_OPENAI_WORDS: dict[str | None, str] = {"tool_call": "tool_calls"}  # OpenTelemetry's own


class Choice(NamedTuple):
    finish_reason: str | None
    text: str | None
    """None where the log leaves out what was said."""
    reasoning: str = ""
    tool_calls: Sequence[tuple[str | None, str]] = ()
    """Each one's name and arguments."""
    has_other_output: bool = False


def reader(columns: Columns, is_named: bool = False) -> Reader | None:
    if not is_named and not columns.find(*SPELLINGS["finish_reason"]):
        return None
    keys = {role: columns.find(*spellings) for role, spellings in SPELLINGS.items()}
    model, whole_request, response = columns.find("model"), columns.find("request"), columns.find(*pair.RESPONSE)
    status_key, error_key = columns.find(*pair.STATUS), columns.find(*pair.ERROR)
    read_pair = None if is_named else pair.reader(columns)

    def read(row: Row) -> Reading:
        reason, text, tokens, limit, prompt = (row.get(key) for key in keys.values())
        word = (as_text(reason) or "").strip() or None
        if read_pair and body(row.get(response)):
            # The column may hold the provider's response, or only the answer, which may be JSON too.
            with suppress(InspectorError):
                calls, own = read_pair(row)
                if not word or (calls[0].api and calls[0].reported_reason):
                    return calls, own
        request = {"model": as_text(row.get(model)), "max_tokens": as_count(limit)}
        request = {name: value for name, value in request.items() if value}
        messages = {"messages": pair.as_messages(prompt)} if prompt is not None and body(prompt) else {}
        status, error = pair.http_status(row.get(status_key)), pair.error_message(row.get(error_key))
        if not word and (error or (status or 0) >= 400):
            return pair.failed_call(error or f"HTTP {status}", to_json(request | messages), status), None
        if not (word or messages or "model" in request) and as_text(text) is None:  # such as a row of totals
            raise InspectorError("It has no finish reason, text, prompt or model.")
        calls = flat_calls([Choice(word, as_text(text))], request | messages, as_count(tokens))
        if (sent := body(row.get(whole_request))) and is_object(sent):
            calls[0].request = sent
        return calls, None

    return read


def flat_calls(
    choices: Sequence[Choice],
    request: dict[str, Any],
    output_tokens: int | None,
    prompt_tokens: int | None = None,
    reasoning_tokens: int | None = None,
) -> list[Call]:
    """Put the facts back in the shape of an OpenAI chat, so that they are read as any response is."""
    response = {
        "object": "chat.completion",
        "model": request.get("model"),
        "choices": [
            {
                "index": index,
                "finish_reason": _OPENAI_WORDS.get(it.finish_reason, it.finish_reason),
                "message": _message(it),
            }
            for index, it in enumerate(choices)
        ],
        "usage": {
            "completion_tokens": output_tokens,
            "prompt_tokens": prompt_tokens,
            "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
        },
    }
    calls = read_calls(to_json(response), to_json(request))
    for call, choice in zip(calls, choices, strict=True):
        call.api, call.reported_reason = None, choice.finish_reason
        call.has_text = choice.text is not None
        call.has_other_output = choice.has_other_output
        # Such logs often leave out the request's stop sequences.
        call.may_be_stop_sequence |= call.outcome is Outcome.FINISHED and (choice.finish_reason or "").lower() == "stop"
    return calls


def _message(choice: Choice) -> dict[str, Any]:
    calls = [{"type": "function", "function": {"name": name, "arguments": it}} for name, it in choice.tool_calls]
    return {"role": "assistant", "content": choice.text, "reasoning_content": choice.reasoning, "tool_calls": calls}
