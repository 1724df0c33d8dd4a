"""Why one call ended, in a sentence. What the provider reported is kept apart from what we infer."""

from collections.abc import Sequence

from inspector.calls.call import Call, Outcome
from inspector.common.wording import count, listed, quote

_LONGEST_MESSAGE = 300


def call_verdict(call: Call) -> str:
    """A conclusion of ours is marked as one. `evidence` gives the grounds."""
    sentence = _ending(call)
    if not call.inferred:
        reported = f" (reported as {quote(call.reported_reason)})" if call.reported_reason else ""
        return f"{sentence[0].upper()}{sentence[1:]}{'' if call.outcome is Outcome.UNKNOWN else reported}."
    if call.outcome is Outcome.UNKNOWN:
        return f"{sentence[0].upper()}{sentence[1:]}."
    reported = f"reported {quote(call.reported_reason)}" if call.reported_reason else "gave no reason"
    return f"The provider {reported}; we infer that {sentence}."


def calls_verdict(calls: Sequence[Call]) -> str:
    if len(calls) == 1:
        return call_verdict(calls[0])
    return " ".join(f"Choice {call.choice}: {call_verdict(call)}" for call in calls)


def evidence(call: Call) -> list[str]:
    """The grounds for an inference, and the provider's own message."""
    message = f"The provider's message: {quote(call.error, _LONGEST_MESSAGE)}" if call.error else None
    return [sentence for sentence in (call.inferred, message) if sentence]


def facts_line(call: Call) -> str:
    facts = [call.model, call.api, "streamed" if call.streamed else None, call.status and f"HTTP {call.status}"]
    if call.prompt_tokens is not None:
        facts.append(count(call.prompt_tokens, "prompt token"))
    if call.output_tokens is None:
        together = call.all_output_tokens
        facts.append("output tokens unknown" if together is None else f"{count(together, 'token')} in all choices")
    if call.max_tokens is not None:
        facts.append(f"limit {call.max_tokens:,}")
    return " · ".join(str(fact) for fact in facts if fact)


def _ending(call: Call) -> str:
    after = "" if call.output_tokens is None else f" after {count(call.output_tokens, 'token')}"
    if after and call.reasoning_tokens:
        after += f", {call.reasoning_tokens:,} of them reasoning"
    match call.outcome:
        case Outcome.FINISHED if call.may_be_stop_sequence:
            return f"the output ended{after}, and we cannot tell whether on EOS or on a stop sequence"
        case Outcome.FINISHED:
            return f"the model ended the output itself{after}"
        case Outcome.STOP_SEQUENCE:
            which = f"the stop sequence {quote(call.matched)}" if isinstance(call.matched, str) else "a stop sequence"
            return f"{which} ended the output{after}"
        case Outcome.TOOL_CALL:
            names = dict.fromkeys(quote(it.name) if it.name else "a tool" for it in call.tool_calls)
            return f"the model stopped to call {listed(names or ['a tool'])}{after}"
        case Outcome.MAX_TOKENS:
            return f"the token limit cut the output{after}"
        case Outcome.CONTEXT_LIMIT:
            return f"the context window was full{after}"
        case Outcome.FILTERED:
            return f"a filter or a refusal ended the call{after}"
        case Outcome.ERROR:
            status = f" with HTTP status {call.status}" if call.status and call.status >= 400 else ""
            return f"the call failed{status}{after}"
        case Outcome.INTERRUPTED:
            return f"the output was interrupted{after}"
        case Outcome.UNKNOWN if call.reported_reason:
            return f"the provider reported {quote(call.reported_reason)}{after}, a reason that we do not know"
        case Outcome.UNKNOWN:
            return f"the provider gave no reason{after}, so we cannot tell why the output ended"
