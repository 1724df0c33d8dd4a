"""A logged response's logprobs as a trace, by way of the recorder that reads a live server. No server is asked."""

from contextlib import suppress
from dataclasses import replace

from inspector.backends.server.dialects.dialect import Dialect, looks_special
from inspector.backends.server.server_vocabulary import UNNAMED_EOS, ServerVocabulary
from inspector.backends.server.stream_recorder import StreamRecorder
from inspector.calls.call import COMPLETED, Call, Json, Outcome
from inspector.calls.events import Entry, Event
from inspector.calls.requests import CallRequest
from inspector.calls.responses import read_events
from inspector.calls.verdict import call_verdict
from inspector.common.errors import InspectorError
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.settings import MOST_ALTERNATIVES, MOST_TOKENS, Brakes, Sampling
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token, stand_in_id
from inspector.trace.trace import Prompt, Trace

_CAPABILITIES = Capabilities(exact_ranks=False, continues=False, scores_answers=False, reloads=False, sampling=())
_REASONS = {
    Outcome.FINISHED: Reason.STOP_TOKEN,
    Outcome.TOOL_CALL: Reason.STOP_TOKEN,
    Outcome.STOP_SEQUENCE: Reason.STOP_SEQUENCE,
    Outcome.MAX_TOKENS: Reason.MAX_TOKENS,
}
"""No brake of a trace stands for any other outcome."""


class _NoServer(Dialect):
    """llama.cpp gives a special token an id and no text, and there is nobody to ask how it is spelled."""

    blanks_special_tokens = True

    def __init__(self, model: str) -> None:
        self.model = model

    def text_of(self, ids: list[int]) -> str:
        return ""


def call_trace(call: Call, response: Json, asked: CallRequest) -> Trace | None:
    """None if there are no logprobs, or if the tokens do not bear out the call's outcome."""
    events = read_events(response)
    entries = [entry for event in events for entry in event.entries]
    if not entries or max(len(entries), call.output_tokens or 0) >= MOST_TOKENS:
        return None
    eos = _listed_eos(call, entries[-1])
    reason = _REASONS.get(call.outcome, Reason.UNRECORDED)
    if (call.may_be_stop_sequence and not eos) or (
        reason is Reason.STOP_SEQUENCE and not isinstance(call.matched, str)
    ):
        reason = Reason.UNRECORDED
    vocabulary = ServerVocabulary(_NoServer(call.model or "The logged model"))
    row = Recording(_start(call, asked, eos or UNNAMED_EOS, vocabulary.dialect.model, entries))
    recorder = StreamRecorder(row, vocabulary)
    for event in events[:-1]:  # the last holds only the reason and the counts
        is_running_count = call.streamed and call.choices == 1
        recorder.take(event if is_running_count else event._replace(generated=None))
    word = {Reason.STOP_TOKEN: "stop", Reason.MAX_TOKENS: "length"}.get(reason, "other")
    total = call.output_tokens or len(row.steps)
    recorder.take(Event("", [], word, None, total, reasoning_tokens=call.reasoning_tokens))
    recorder.finish()
    trace = replace(row.trace(), reported_reason=call.reported_reason, remark=None)
    with suppress(InspectorError):
        trace = _ended(trace, call, reason)
    return trace if trace.ending.reason is reason else None


def _listed_eos(call: Call, last: Entry) -> Token | None:
    """Some servers score the stop token too, though its text is not sent."""
    is_blank = not last.data and last.token_id is not None
    is_unsent = looks_special(last.data) and not call.answer.encode(errors="replace").endswith(last.data)
    if call.outcome not in COMPLETED - {Outcome.STOP_SEQUENCE} or not (is_blank or is_unsent):
        return None
    return Token(
        token_id=stand_in_id(last.data) if last.token_id is None else last.token_id, bytes=last.data, special=True
    )


def _start(call: Call, asked: CallRequest, eos: Token, name: str, entries: list[Entry]) -> Trace:
    is_raw = isinstance(asked.prompt, str)
    sampling = Sampling(temperature=1.0)  # the usual default of a provider
    for setting, value in asked.sampling.items():
        with suppress(InspectorError):  # min_tokens would move the ending, which is already known
            sampling = sampling if setting == "min_tokens" else replace(sampling, **{setting: value})  # type: ignore[arg-type]
    return Trace(
        model=ModelInfo(
            name=name,
            vocab_size=None,
            has_template=not is_raw,
            stop_sources={"default": (eos.token_id,), "tokenizer": (eos.token_id,)},
            capabilities=_CAPABILITIES,
        ),
        prompt=Prompt(raw=asked.prompt) if isinstance(asked.prompt, str) else Prompt(messages=asked.prompt or None),
        sampling=sampling,
        brakes=Brakes(max_tokens=MOST_TOKENS),
        alternatives=min(max(len(entry.top) for entry in entries), MOST_ALTERNATIVES),
        candidates=(eos,),
    )


def _ended(trace: Trace, call: Call, reason: Reason) -> Trace:
    """The trace under the brakes that give the call's own ending."""
    if reason is Reason.MAX_TOKENS:
        return replace(trace, brakes=Brakes(max_tokens=len(trace.steps)))
    if reason is Reason.STOP_SEQUENCE:
        trace = _with_stop_sequence(trace, str(call.matched))
    if reason is Reason.UNRECORDED:
        trace = replace(trace, remark=call_verdict(call))
    # The request's limit is kept only where it would not act first.
    least = len(trace.steps) + (reason is Reason.UNRECORDED)
    limit = call.max_tokens if call.max_tokens and least <= call.max_tokens <= MOST_TOKENS else MOST_TOKENS
    return replace(trace, brakes=replace(trace.brakes, max_tokens=limit))


def _with_stop_sequence(trace: Trace, matched: str) -> Trace:
    """What the provider left out of the stop sequence becomes one inferred step."""
    trace = replace(trace, brakes=replace(trace.brakes, stop=(matched,)))
    if trace.ending.reason is Reason.STOP_SEQUENCE:
        return trace
    text, stop = b"".join(step.bytes for step in trace.steps), matched.encode()
    sent = max(size for size in range(len(stop)) if text.endswith(stop[:size]))
    return replace(
        trace, steps=(*trace.steps, Step(token_id=stand_in_id(stop[sent:]), bytes=stop[sent:], inferred=True))
    )
