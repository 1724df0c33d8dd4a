"""Any provider's response, whole or streamed, read into calls or into events."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Raw

from inspector.calls.call import COMPLETED, CUT, Call, Json, Outcome
from inspector.calls.events import Event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import decode
from inspector.calls.providers.errors import SEVERAL_RESPONSES, Error, fail
from inspector.calls.providers.request_limits import apply_request
from inspector.calls.providers.shapes import Provider, Shape
from inspector.calls.providers.streams import split_stream
from inspector.calls.written_reasoning import split_written_reasoning
from inspector.common.errors import InspectorError, gist
from inspector.trace.tool_calls import is_whole_json

_FIRST_ERROR_STATUS = 400
_OPEN_OBJECT = ord("{")
_NO_RESPONSE = "it is not a response of OpenAI, Anthropic, Gemini, Bedrock, Ollama or llama.cpp"


class _Body(NamedTuple):
    provider: Provider | None
    documents: Sequence[Json]
    streamed: bool
    error: Error | None
    has_gap: bool = False


def read_calls(response: Json, request: Json | None = None, status: int | None = None) -> list[Call]:
    """One call for each choice.

    `response` is an object, an array of a stream's events, or a string with the raw text of a stream or of an error.
    For anything else, the InspectorError's message is a clause that names the cause.
    """
    has_failed = status is not None and status >= _FIRST_ERROR_STATUS
    try:
        calls = _calls(_body(response))
    except (ValueError, RecursionError) as error:
        if not has_failed:
            raise _unreadable(error) from None
        calls = [Call(api=None, outcome=Outcome.ERROR, error=_error_text(response))]
    knows_request = request is not None and apply_request(calls, request)
    choices = len(calls)
    for choice, call in enumerate(calls):
        call.choice, call.choices, call.status, call.request = choice, choices, status, request
        if choices > 1:
            call.reasoning_tokens = None
        elif call.all_output_tokens is not None:
            call.output_tokens = call.all_output_tokens
        if has_failed and call.outcome is not Outcome.ERROR:
            call.outcome, call.inferred = Outcome.ERROR, f"The response had the status {status}."
        infer_outcome(call)
        split_written_reasoning(call)
        if call.may_be_stop_sequence and (call.outcome is not Outcome.FINISHED or (knows_request and not call.stop)):
            call.may_be_stop_sequence = False
    return calls


def read_events(response: Json) -> list[Event]:
    """The first choice. Only the last event has a reason, which is "stop", "tool_calls" or "length" where one fits."""
    try:
        body = _body(response)
        said = body.provider.events(body.documents, body.streamed) if body.provider else []
    except (ValueError, RecursionError) as error:
        raise _unreadable(error) from None
    call = read_calls(response)[0]
    reason = "length" if call.outcome in CUT else "stop" if call.outcome in COMPLETED else call.reported_reason
    if call.outcome is Outcome.TOOL_CALL:
        reason = "tool_calls"
    elif call.outcome not in COMPLETED and (outcome_of(reason) in COMPLETED or (call.error and not reason)):
        reason = call.outcome.value
    last = Event("", [], reason, call.matched, call.output_tokens, reasoning_tokens=call.reasoning_tokens)
    return [*(event for event in said if event.text or event.entries or event.calls), last]


def infer_outcome(call: Call) -> None:
    """Correct a reported outcome where the rest of the call shows another."""
    if call.outcome is Outcome.FINISHED:
        # Some gateways put a second finish reason where vLLM puts the stop sequence.
        if isinstance(call.matched, str) and call.matched not in call.stop and _is_reason(call.matched):
            call.matched, call.may_be_stop_sequence = None, True
        if call.tool_calls:
            call.outcome, call.inferred = Outcome.TOOL_CALL, "The output holds a call for the caller to run."
        elif call.matched and isinstance(call.matched, str):
            call.outcome, call.inferred = Outcome.STOP_SEQUENCE, "The server named the stop sequence that matched."
    if call.tool_calls and call.outcome is Outcome.TOOL_CALL and _is_cut_at_limit(call):
        call.outcome = Outcome.MAX_TOKENS
        call.inferred = "The output reached the limit, and its last tool call is not whole."
    elif call.outcome is Outcome.INTERRUPTED and not call.reported_reason:
        call.inferred = "The stream ended with no finish reason."


def _is_reason(word: str) -> bool:
    return outcome_of(word) is not Outcome.UNKNOWN


def _is_cut_at_limit(call: Call) -> bool:
    if not call.max_tokens or (call.output_tokens or 0) < call.max_tokens or call.matched is not None:
        return False
    return not is_whole_json(call.tool_calls[-1].arguments)


def _calls(body: _Body) -> list[Call]:
    provider, documents, streamed, error, has_gap = body
    if provider:
        calls = provider.calls(documents, streamed)
    elif error:
        calls = [Call(api=None, outcome=Outcome.ERROR, streamed=streamed)]
    else:
        raise InspectorError(_NO_RESPONSE)
    if error or has_gap:
        for call in calls:
            call.has_text = call.has_text and not has_gap
            # In a stream, an error does not undo a choice that had already finished while others went on.
            if error and not (streamed and len(calls) > 1 and call.reported_reason):
                fail(call, error)
    return calls


def _body(response: Json) -> _Body:
    if len(response) and memoryview(response)[0] == _OPEN_OBJECT:
        return _object(response)
    data = bytes(response).removeprefix(b"\xef\xbb\xbf").strip()
    if data.startswith(b"{"):
        return _object(data)
    if data.startswith(b"["):
        return _stream(decode(data, list[Raw]))
    if not data.startswith(b'"'):
        raise InspectorError("it is empty" if data in (b"", b"null") else _NO_RESPONSE)
    text = decode(data, str)
    documents, is_framed, has_gap = split_stream(text)
    if not documents:
        is_json = text.lstrip().startswith(("{", "[", "data:", "event:"))
        cause = "its JSON is cut or broken" if is_json else "it is plain text, not a response or a stream"
        raise InspectorError(cause if text.strip() else "it is empty")
    return _stream(documents, has_gap) if is_framed else _object(documents[0])


def _object(document: Json) -> _Body:
    shape = decode(document, Shape)
    if provider := shape.of_either() or shape.of_whole():
        return _Body(provider, (document,), False, shape.failure(document))
    if isinstance(shape.stream, list):
        return _stream(shape.stream)
    provider = shape.of_event()
    return _Body(provider, (document,), provider is not None, shape.failure(document))


def _stream(items: Sequence[Json], has_gap: bool = False) -> _Body:
    documents = [it for it in map(bytes, items) if it.startswith(b"{")]
    if not documents:
        raise InspectorError("it is a list with no events")
    provider = error = None
    for document in documents:
        if provider and b'"error"' not in document:
            continue
        shape = decode(document, Shape)
        error = error or shape.failure(document)
        if provider is None and (shape.of_whole() or (shape.done and shape.of_either())):
            if len(documents) > 1:
                raise InspectorError(SEVERAL_RESPONSES)
            return _object(document)
        provider = provider or shape.of_either() or shape.of_event()
    return _Body(provider, documents, True, error, has_gap)


def _error_text(response: Json) -> str | None:
    """Whatever came with a failing status."""
    try:
        if bytes(response).lstrip().startswith(b'"'):
            return decode(response, str).strip() or None
        if words := decode(response, Error).words:
            return words
    except ValueError:
        pass
    text = bytes(response).decode(errors="replace").strip()
    return None if text in ("", "null", "{}") else text


def _unreadable(error: Exception) -> InspectorError:
    return error if isinstance(error, InspectorError) else InspectorError(f"its JSON cannot be read: {gist(error)}")
