"""How a call ended: early, empty, or otherwise than the provider reported."""

from inspector.calls.call import Call, Outcome
from inspector.calls.finish_reasons import PAUSE_REASONS
from inspector.common.wording import count, quote, tail
from inspector.findings import rules
from inspector.findings.call.fault import Fault
from inspector.findings.finding import Finding, Fix
from inspector.findings.rule import Rule
from inspector.findings.trace.limit_rules import spent_on_reasoning
from inspector.trace.text_loops import text_loop

_LEAST_MORE_TOKENS = 256
# Providers' counts can fall a few tokens short of the limit that acted.
_UNUSED_SHARE, _UNUSED_TOKENS = 0.1, 8
_SHORTEST_PROSE = 16  # a label or a number may fill a smaller limit exactly


def completed_fault(call: Call, is_broken: bool) -> Fault | None:
    """For a call that the provider says the model ended itself. `is_broken` if its JSON or code is not whole."""
    is_empty = call.has_text and not (call.tool_calls or call.has_other_output or call.answer.strip())
    if call.output_tokens == call.max_tokens and call.max_tokens and call.matched is None:
        is_mid_sentence = not call.tool_calls and (call.answer[-1:].isalnum() or call.answer.endswith((",", " ")))
        # A stop token may be the last that fits, so the count alone proves nothing.
        if is_broken or (call.max_tokens >= _SHORTEST_PROSE and (is_empty or is_mid_sentence)):
            return _fault(
                rules.REASON_CONTRADICTED,
                f"The provider reported {quote(call.reported_reason or '')}, but max_tokens seems to have cut it.",
                f"It used all of its {count(call.max_tokens, 'token')}. {_ends_at(call)}",
                _more_room(call),
            )
    return _empty(call) if is_empty else None


def early_fault(call: Call) -> Fault | None:
    """For a call that something other than the model ended."""
    reported = f"The provider reported {quote(call.reported_reason)}." if call.reported_reason else ""
    said = quote(call.error, 300) if call.error else reported or "The log gives no cause."
    if call.outcome is Outcome.ERROR:
        status = f" with status {call.status}" if call.status and call.status >= 400 else ""
        return _fault(rules.RUN_FAILED, f"The call failed{status}.", said)
    if call.outcome is Outcome.FILTERED:
        return _fault(rules.OUTPUT_FILTERED, "The provider's filter, or a refusal, ended the call.", said)
    if call.outcome is Outcome.UNKNOWN:
        evidence = reported or "The response has no finish reason."
        return _fault(rules.REASON_UNKNOWN, "Whether the output is whole is unknown.", evidence, wasted=0)
    if looping := _looping(call):
        return looping
    if call.outcome is Outcome.INTERRUPTED:
        return _interrupted(call, reported)
    if call.outcome is Outcome.CONTEXT_LIMIT:
        return _fault(rules.CONTEXT_FULL, "The context ran out before the model had finished.", _ends_at(call))
    return _short_of_limit(call) or _cut_off(call)


def _fault(rule: Rule, title: str, evidence: str, fix: Fix | None = None, wasted: float = 1.0) -> Fault:
    return Fault(Finding.of(rule, title, evidence, rule.remedy.replace("`", ""), fix=fix), wasted)


def _ends_at(call: Call) -> str:
    text = call.tool_calls[-1].arguments if call.tool_calls else call.answer or call.reasoning
    if not call.has_text:
        return "The log holds no text."
    return f"It ends at {quote(tail(text, 40))}." if text else "It has no text."


def _empty(call: Call) -> Fault:
    stops = [call.matched] if isinstance(call.matched, str) else call.stop if call.may_be_stop_sequence else ()
    suspects = f" It may have met the stop sequence {' or '.join(map(quote, stops))}." if stops else ""
    evidence = f"The provider reported {quote(call.reported_reason or '')}, and there is no answer or tool call."
    if call.reasoning.strip() or call.reasoning_tokens:
        title = "The output ended in its reasoning, before the answer."
        return _fault(rules.STOP_INSIDE_REASONING, title, evidence + suspects)
    if call.outcome is Outcome.STOP_SEQUENCE:
        named = f"The stop sequence {quote(stops[0])}" if stops else "A stop sequence"
        return _fault(rules.STOP_EMPTIED_ANSWER, f"{named} came before any text.", evidence)
    remedy = "The prompt may read as already complete. Rephrase it, and treat an empty answer as a failure."
    return Fault(
        Finding.of(rules.EMPTY_ANSWER, "The model stopped before it said anything.", evidence + suspects, remedy)
    )


def _interrupted(call: Call, reported: str) -> Fault:
    evidence = f"{reported} {_ends_at(call)}".strip()
    if (call.reported_reason or "").lower() in PAUSE_REASONS:
        remedy = "Send the turn back as it is, and the model goes on."
        return Fault(Finding.of(rules.RUN_UNFINISHED, "The provider paused the turn.", evidence, remedy), wasted=0)
    title = "The call was interrupted." if reported else "The stream ended with no finish reason."
    remedy = "Check the timeouts of the client and of any proxy, and treat such a call as failed."
    return Fault(Finding.of(rules.RUN_UNFINISHED, title, evidence, remedy))


def _looping(call: Call) -> Fault | None:
    written = [call.reasoning, call.answer, *(it.arguments for it in call.tool_calls)]
    text = next((it for it in reversed(written) if it), "")
    if not (loop := text_loop(text)):
        return None
    how = "" if loop.exact else " with small changes"
    return _fault(
        rules.REPETITION_LOOP,
        "The model was stuck in a loop, so more tokens are unlikely to help.",
        f"It repeats {quote(text[loop.start : loop.start + loop.period])}{how}, {loop.length // loop.period} times.",
        wasted=(loop.length - loop.period) / sum(map(len, written)),
    )


def _short_of_limit(call: Call) -> Fault | None:
    used, limit = call.output_tokens, call.max_tokens
    if not used or not limit or limit - used <= max(_UNUSED_TOKENS, _UNUSED_SHARE * limit):
        return None
    title = f"The provider reported {quote(call.reported_reason or '')} before max_tokens was reached."
    remedy = (
        "The context or the server's own cap may have acted, and then a higher max_tokens will not help. "
        "Or reasoning took the rest, and was left out of the count."
    )
    evidence = f"It counted {count(used, 'token')} of the {limit:,} allowed."
    return Fault(Finding.of(rules.REASON_CONTRADICTED, title, evidence, remedy))


def _cut_off(call: Call) -> Fault:
    evidence = f"{_ends_at(call)} How many more tokens it needed is unknown."
    remedy = "Raise max_tokens."
    if call.request is not None and call.max_tokens is None:
        evidence += " The request set no limit, so the server's own acted."
        remedy = "Set a higher max_tokens. If it still ends there, the context is full."
    has_reasoned = bool(call.reasoning or call.reasoning_tokens)
    is_in_reasoning = has_reasoned and call.has_text and not (call.answer.strip() or call.tool_calls)
    if title := spent_on_reasoning(is_in_reasoning, call.reasoning_tokens or 0, call.output_tokens or 0):
        remedy += " Or lower the reasoning effort."
        return Fault(Finding.of(rules.BUDGET_SPENT_REASONING, title, evidence, remedy, fix=_more_room(call)))
    title = "max_tokens cut the answer short."
    return Fault(Finding.of(rules.CUT_OFF, title, evidence, remedy, fix=_more_room(call)))


def _more_room(call: Call) -> Fix | None:
    if not (limit := call.max_tokens or call.output_tokens):
        return None
    higher = limit + max(limit, _LEAST_MORE_TOKENS)
    return Fix(f"Try max_tokens {higher}", {"max_tokens": higher})
