"""Gemini's generateContent, from Google AI or Vertex, as it is sent or as the Python SDK dumps it."""

import re
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Raw

from inspector.calls.call import Call, Json, Outcome
from inspector.calls.events import Entry, Event, text_event, unscored_event
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import ABSENT, Fields, arguments_text, decode, seconds, union_members
from inspector.calls.providers.errors import SEVERAL_RESPONSES
from inspector.calls.providers.logprobs import known_logprob
from inspector.common.errors import InspectorError
from inspector.trace.tool_calls import ToolCall

_SNAKE_KEY = re.compile(rb'"(?:usage_metadata|finish_reason|prompt_feedback|function_call|logprobs_result)"\s*:')
# Protobuf dumps have numbers. Beyond these, Google AI's and Vertex's differ.
_NUMBERED_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}


class _Camel(Fields, rename="camel"):
    pass


class _FunctionCall(_Camel):
    name: str | None = None
    args: Any = None


class _Part(_Camel):
    text: str | None = None
    thought: bool | None = None
    function_call: _FunctionCall | None = None
    inline_data: Fields | None = None
    file_data: Fields | None = None
    executable_code: Fields | None = None
    tool_call: Fields | None = None


class _Content(_Camel):
    parts: list[_Part] | None = None


class _Candidate(_Camel):
    index: int | None = None
    content: _Content | None = None
    finish_reason: str | int | None = None
    finish_message: str | None = None
    token_count: int | None = None
    logprobs_result: Raw = ABSENT


class _Feedback(_Camel):
    block_reason: str | int | None = None
    block_reason_message: str | None = None


class _Usage(_Camel):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    total_token_count: int | None = None

    def output_tokens(self) -> int | None:
        answer, thoughts = self.candidates_token_count, self.thoughts_token_count
        # Early thinking models counted their thoughts among the candidates' tokens, which the total shows.
        if not thoughts or (answer and self.total_token_count == (self.prompt_token_count or 0) + answer):
            return answer
        return (answer or 0) + thoughts


class _Response(_Camel):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None
    response_id: str | None = None
    create_time: str | None = None


class _Token(_Camel):
    token: str | None = None
    token_id: int | None = None
    log_probability: float | None = None

    def entry(self, top: tuple[Entry, ...] = ()) -> Entry:
        # Protobuf's JSON leaves out a zero.
        return Entry((self.token or "").encode(), known_logprob(self.log_probability or 0.0), self.token_id, top)


class _Alternatives(_Camel):
    candidates: list[_Token] | None = None


class _Logprobs(_Camel):
    chosen_candidates: list[_Token] | None = None
    top_candidates: list[_Alternatives] | None = None


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    pieces: dict[int, list[_Candidate]] = {}
    usage = model = created = blocked = ended = None
    for document in documents:
        chunk = _decode(document)
        if ended and chunk.response_id not in (None, ended):
            raise InspectorError(SEVERAL_RESPONSES)
        for place, candidate in enumerate(chunk.candidates or ()):
            ended = chunk.response_id if candidate.finish_reason else ended
            pieces.setdefault((candidate.index or place) if streamed else place, []).append(candidate)
        if chunk.usage_metadata and (usage is None or chunk.usage_metadata.output_tokens()):
            usage = chunk.usage_metadata
        model, created = model or chunk.model_version, created or chunk.create_time
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            blocked = chunk.prompt_feedback
    found = [_call(pieces[index], streamed) for index in sorted(pieces)] or [_call([], streamed)]
    for call in found:
        call.model, call.created = model, seconds(created)
        if usage:
            call.all_output_tokens, call.reasoning_tokens = usage.output_tokens(), usage.thoughts_token_count
            call.prompt_tokens = usage.prompt_token_count
        if blocked and not call.reported_reason:
            call.outcome, call.reported_reason = Outcome.FILTERED, str(blocked.block_reason)
            call.error, call.inferred = blocked.block_reason_message, "The provider blocked the prompt."
    return found


def _call(pieces: list[_Candidate], streamed: bool) -> Call:
    call = Call(api="gemini", outcome=Outcome.UNKNOWN, streamed=streamed)
    for piece in pieces:
        if reason := piece.finish_reason:
            call.reported_reason = reason if isinstance(reason, str) else _NUMBERED_REASONS.get(reason, str(reason))
            call.error, call.output_tokens = piece.finish_message, piece.token_count or None
        for part in (piece.content.parts if piece.content else None) or ():
            if part.text and part.thought:
                call.reasoning += part.text
            elif part.text:
                call.answer += part.text
            elif (function := part.function_call) and function.name:
                call.tool_calls += (ToolCall(function.name, arguments_text(function.args) or "{}"),)
            elif part.inline_data or part.file_data or part.executable_code or part.tool_call:
                call.has_other_output = True
    call.outcome = outcome_of(call.reported_reason, streamed)
    if call.outcome is Outcome.FINISHED:
        call.error, call.may_be_stop_sequence = None, True  # a call of a tool has a finish message too
    return call


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    found = []
    for document in documents:
        candidates = _decode(document).candidates
        if candidates and not (streamed and candidates[0].index):
            said = unscored_event(_call(candidates[:1], streamed))
            entries = _entries(candidates[0].logprobs_result)
            found += [text_event(said.reasoning, "", []), text_event("", said.text[len(said.reasoning) :], entries)]
            found.append(text_event("", "", [], said.calls))
    return found


def _entries(data: Raw) -> list[Entry]:
    if not bytes(data).startswith(b"{"):
        return []
    logprobs = decode(data, _Logprobs)
    if logprobs.chosen_candidates is None:
        logprobs = decode(data, _in_snake_case(_Logprobs))
    tops = dict(enumerate(tuple(it.entry() for it in top.candidates or ()) for top in logprobs.top_candidates or ()))
    return [token.entry(tops.get(step, ())) for step, token in enumerate(logprobs.chosen_candidates or ())]


def _decode(document: Json) -> _Response:
    response = decode(document, _Response)
    if response.usage_metadata is None and _SNAKE_KEY.search(document):
        has_reason = any(it.finish_reason for it in response.candidates or ())
        return response if has_reason else decode(document, _in_snake_case(_Response))
    return response


@cache
def _in_snake_case(kind: Any) -> Any:
    """The same type, read by the Python names of its fields."""
    if len(members := union_members(kind)) > 1:
        return reduce(or_, map(_in_snake_case, members))
    if get_origin(kind) is list:
        return list.__class_getitem__(_in_snake_case(get_args(kind)[0]))
    if not (isinstance(kind, type) and issubclass(kind, _Camel)):
        return kind
    fields = [
        (it.name, _in_snake_case(it.type), msgspec.field(default=it.default, name=it.name))
        for it in msgspec.structs.fields(kind)
    ]
    return msgspec.defstruct(kind.__name__, fields, bases=(kind,))
