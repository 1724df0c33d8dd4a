"""OpenAI's Chat and Completions APIs, with what the servers that copy them add."""

import codecs
import json
from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from inspector.calls.call import COMPLETED, Call, Json, Outcome
from inspector.calls.events import Entry, Event, ToolCallNumbers
from inspector.calls.finish_reasons import outcome_of
from inspector.calls.providers.decoding import ABSENT, Fields, arguments_text, decode, free_form_arguments, seconds
from inspector.calls.providers.errors import SEVERAL_RESPONSES, Error, as_error, fail
from inspector.calls.providers.logprobs import Scored, known_logprob
from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.trace.steps import CallDelta
from inspector.trace.tool_calls import ToolCall, streamed_calls

_REASONING_TYPES = ("thinking", "reasoning")
_TEXT_TYPES = (None, "text", "output_text", *_REASONING_TYPES)


class _Logprobs(Fields):
    content: list[Scored] | None = None
    refusal: list[Scored] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Function(Fields):
    name: str | None = None
    arguments: str | dict[str, Any] | list[Any] | None = None
    input: str | None = None


class _ToolCall(Fields):
    index: int | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _Part(Fields):
    type: str | None = None
    text: str | None = None
    thinking: "str | list[_Part] | None" = None
    summary: "str | list[_Part] | None" = None

    @property
    def words(self) -> str:
        inner = self.thinking or self.summary
        return "".join(it.words for it in inner) if isinstance(inner, list) else inner or self.text or ""


class _Message(Fields):
    reasoning: str | None = None
    reasoning_content: str | None = None
    content: str | list[_Part | str] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    audio: Fields | None = None
    images: list[Fields] | None = None
    executed_tools: list[Fields] | None = None

    def texts(self) -> tuple[str, str]:
        """The reasoning and the answer."""
        reasoning = self.reasoning or self.reasoning_content or ""
        if not isinstance(self.content, list):
            return reasoning, self.content or ""
        parts = [_Part(text=it) if isinstance(it, str) else it for it in self.content]
        thoughts = "".join(it.words for it in parts if it.type in _REASONING_TYPES)
        return reasoning or thoughts, "".join(it.words for it in parts if it.type not in _REASONING_TYPES)

    def deltas(self) -> tuple[CallDelta, ...]:
        deltas = []
        for place, call in enumerate(self.tool_calls or [_ToolCall(function=self.function_call)]):
            if tool := call.custom or call.function:
                arguments = tool.input or "" if call.custom else arguments_text(tool.arguments)
                deltas.append(CallDelta(place if call.index is None else call.index, tool.name or None, arguments))
        return tuple(deltas)

    def has_other_output(self) -> bool:
        if isinstance(self.content, list) and any(
            isinstance(it, _Part) and it.type not in _TEXT_TYPES for it in self.content
        ):
            return True
        return bool(self.audio or self.images or self.executed_tools)


class _Choice(Fields):
    index: int | None = None
    text: str | None = None
    delta: _Message | None = None
    message: _Message | None = None
    logprobs: Raw = ABSENT
    token_ids: list[int] | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter
    stop_reason: int | str | None = None  # vLLM
    matched_stop: int | str | None = None  # SGLang
    error: Error | str | None = None

    @property
    def said(self) -> _Message:
        return self.delta or self.message or _Message(content=self.text)

    @property
    def matched(self) -> int | str | None:
        return self.matched_stop if self.stop_reason is None else self.stop_reason


class _Details(Fields):
    reasoning_tokens: int | None = None


class _Usage(Fields):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None
    reasoning_tokens: int | None = None


class _Timings(Fields):
    predicted_n: int | None = None


class _Groq(Fields):
    usage: _Usage | None = None
    error: str | None = None


class _Chunk(Fields):
    """Or a whole response."""

    choices: list[_Choice] | None = None
    model: str | None = None
    created: float | str | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None
    x_groq: _Groq | None = None

    def counts(self) -> tuple[int | None, int | None, int | None]:
        """The tokens of the output with its reasoning, of the reasoning, and of the prompt."""
        usage = self.usage or (self.x_groq.usage if self.x_groq else None)
        if usage is None:
            return self.timings.predicted_n if self.timings else None, None, None
        output, prompt, details = usage.completion_tokens, usage.prompt_tokens, usage.completion_tokens_details
        reasoning = usage.reasoning_tokens or (details.reasoning_tokens if details else None)
        if output is not None and prompt and usage.total_tokens:
            # xAI counts reasoning beside the completion. So does Gemini, which shows it only in the total.
            rest = usage.total_tokens - prompt - output
            if rest > 0 and (rest == reasoning or (not reasoning and "gemini" in (self.model or ""))):
                return output + rest, rest, prompt
        return output, reasoning, prompt


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    chunks = [decode(document, _Chunk) for document in documents]
    pieces: dict[int, list[_Choice]] = {}
    model = created = output = reasoning = prompt = error = None
    for chunk in chunks:
        for place, choice in enumerate(chunk.choices or ()):
            pieces.setdefault(choice.index if streamed and choice.index is not None else place, []).append(choice)
        model, created = model or chunk.model, created or chunk.created
        if (counts := chunk.counts())[0] or (output is None and counts != (None, None, None)):
            output, reasoning, prompt = counts
        error = error or (chunk.x_groq.error if chunk.x_groq else None)
    found = [_call(pieces[index], streamed) for index in sorted(pieces)] or [_call([_Choice()], streamed)]
    for call in found:
        call.model, call.created = model or None, seconds(created)
        call.all_output_tokens, call.reasoning_tokens, call.prompt_tokens = output, reasoning, prompt
        if error:
            fail(call, Error(error))
    return found


def _call(pieces: list[_Choice], streamed: bool) -> Call:
    first = pieces[0]
    if len(pieces) > 1 and first.message and first.finish_reason and not first.delta and pieces[1].message:
        raise InspectorError(SEVERAL_RESPONSES)
    is_chat = first.text is None or bool(first.delta or first.message)
    call = Call(
        api="openai-chat" if is_chat else "openai-completions",
        outcome=Outcome.UNKNOWN,
        streamed=streamed or (first.delta is not None and first.message is None),
        has_text=streamed or not is_chat or bool(first.delta or first.message),
    )
    reasoning = answer = refusal = ""
    native = error = None
    with_tools = []
    for piece in pieces:
        said = piece.said if streamed else piece.message or piece.said
        thought, text = said.texts()
        reasoning += thought
        answer += text
        refusal += said.refusal or ""
        if said.tool_calls or said.function_call:
            with_tools.append(said)
        call.has_other_output = call.has_other_output or said.has_other_output()
        if piece.finish_reason:
            call.reported_reason, call.matched, native = piece.finish_reason, piece.matched, piece.native_finish_reason
        error = piece.error or error
    call.reasoning, call.answer = reasoning, answer
    if with_tools:
        call.tool_calls = _tool_calls(with_tools, call.streamed)
    call.outcome = outcome_of(call.reported_reason, call.streamed)
    if native:
        _apply_native_reason(call, native)
    elif call.matched is None:
        call.may_be_stop_sequence = call.reported_reason == "stop"
    if refusal:
        refuse(call, refusal)
    if error and (failure := as_error(error)):
        fail(call, failure)
    return call


def refuse(call: Call, refusal: str) -> None:
    call.error = refusal
    if call.outcome is Outcome.FINISHED:
        call.outcome, call.inferred = Outcome.FILTERED, "The model sent a refusal in place of an answer."


def _apply_native_reason(call: Call, native: str) -> None:
    """OpenRouter has five reasons of its own, and the provider's may say more."""
    outcome = outcome_of(native)
    says_more = outcome not in (Outcome.UNKNOWN, Outcome.FINISHED, Outcome.TOOL_CALL, call.outcome)
    if says_more and (call.outcome in COMPLETED or outcome is Outcome.CONTEXT_LIMIT):
        call.outcome, call.inferred = outcome, f"The provider behind the gateway reported {quote(native)}."
    call.may_be_stop_sequence = call.reported_reason == "stop" and native.lower() == "stop"


def _tool_calls(messages: list[_Message], streamed: bool) -> tuple[ToolCall, ...]:
    if streamed:
        numbers = ToolCallNumbers()
        found = streamed_calls(delta for said in messages for delta in numbers.renumber(said.deltas()))
    else:
        found = [ToolCall(delta.name, delta.arguments) for delta in messages[0].deltas()]
    if custom := {it.custom.name for said in messages for it in said.tool_calls or () if it.custom}:
        found = [ToolCall(it.name, free_form_arguments(it.arguments)) if it.name in custom else it for it in found]
    return tuple(found)


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    chunks = [decode(document, _Chunk) for document in documents]
    is_counted = streamed and not any(choice.index for chunk in chunks for choice in chunk.choices or ())
    found = []
    for chunk in chunks:
        if choice := next((it for it in chunk.choices or () if not streamed or not it.index), None):
            event = _event(chunk, choice, tolerant=True)
            # A count beside the last text includes the stop token, which would read as a token that was skipped.
            generated = event.generated if is_counted and not event.finish_reason else None
            found.append(event._replace(finish_reason=None, generated=generated, reasoning_tokens=None))
    return found


def read_event(document: Any, latin1_fragments: bool = False) -> Event:
    """One parsed chunk or whole answer of a live server. Raises ValueError for anything else."""
    chunk = decode(json.dumps(document).encode(), _Chunk, tolerant=False)
    if chunk.choices is None:
        raise ValueError("it has no choices")
    return _event(chunk, chunk.choices[0] if chunk.choices else _Choice(), False, latin1_fragments)


def _event(chunk: _Chunk, choice: _Choice, tolerant: bool, latin1_fragments: bool = False) -> Event:
    said = choice.said
    reasoning, answer = said.texts()
    text = reasoning + answer + (said.refusal or "")
    entries = []
    if bytes(choice.logprobs).startswith(b"{"):
        logprobs = decode(choice.logprobs, _Logprobs, tolerant)
        entries = _entries(logprobs, text if latin1_fragments else None, tolerant)
    if choice.token_ids and len(choice.token_ids) == len(entries):
        entries = [entry._replace(token_id=n) for entry, n in zip(entries, choice.token_ids, strict=True)]
    output, spent, _ = chunk.counts()
    return Event(text, entries, choice.finish_reason, choice.matched, output, reasoning, said.deltas(), spent)


def _entries(logprobs: _Logprobs, text: str | None, tolerant: bool) -> list[Entry]:
    if not logprobs.tokens:
        return [scored.entry() for scored in logprobs.content or logprobs.refusal or ()]
    unknown = [None] * len(logprobs.tokens)
    scores, tops = logprobs.token_logprobs or unknown, logprobs.top_logprobs or unknown
    if tolerant:  # lists of other lengths cannot be matched to the tokens
        scores, tops = (
            scores if len(scores) == len(unknown) else unknown,
            tops if len(tops) == len(unknown) else unknown,
        )
    entries = []
    for token, logprob, top in zip(logprobs.tokens, scores, tops, strict=True):
        data = _bytes_of(token, text)
        others = [Entry(data if it == token else _bytes_of(it), known_logprob(n)) for it, n in (top or {}).items()]
        entries.append(Entry(data, known_logprob(logprob), top=tuple(others)))
    return entries


def _bytes_of(token: str, text: str | None = None) -> bytes:
    """Plain completions have no bytes. OpenAI escapes part of a character, and SGLang writes it as Latin-1."""
    if token.startswith("bytes:") and "\\x" in token:
        return codecs.decode(token.removeprefix("bytes:"), "unicode_escape").encode("latin-1")
    is_fragment = text is not None and token not in text and max(token, default="") <= "\xff"
    return token.encode("latin-1" if is_fragment else "utf-8", errors="replace")
