"""An ending that fell inside JSON, a tool call's arguments or a code fence."""

from collections.abc import Iterator

from inspector.common.wording import quote, tail
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.findings.trace.sampler_rules import without_pushes
from inspector.findings.trace.stop_sequence_rules import removal_of
from inspector.trace.chat_headers import last_message
from inspector.trace.patterns import named_pushes, stop_pushes, unheeded_end
from inspector.trace.stop_rule import Reason
from inspector.trace.structures import open_json, open_structure
from inspector.trace.tool_calls import is_whole_json
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    ending = trace.ending
    if ending.reason is Reason.UNRECORDED or unheeded_end(trace) is not None:
        return
    if not (cut := _cut_call(trace) or _cut_answer(trace)):
        return
    (kind, text), fix = cut, None
    if ending.reason is Reason.STOP_SEQUENCE:
        cause, fix = f"The stop sequence {quote(ending.matched or '')}", removal_of(trace, ending.matched or "")
        remedy = "Remove the stop sequence, or use one that cannot occur inside. Its own text is never returned."
    elif ending.reason is Reason.STOP_TOKEN and (pushes := stop_pushes(trace, ending.tokens - 1)):
        cause, fix = f"With {named_pushes(pushes)}, a stop token", without_pushes(pushes)
        remedy = "The stop token was not the model's first choice there. Push it less."
    elif ending.reason is Reason.STOP_TOKEN:
        cause = "A stop token"
        remedy = "Check that this token ends only whole turns. If it does, retry, or constrain the output's format."
    else:
        cause = "max_tokens" if ending.reason is Reason.MAX_TOKENS else "The context limit"
        remedy = "Give the output room to finish, and check the finish reason before you parse or run it."
    evidence = f"It is still open where the output ends, at {quote(tail(text, 40))}."
    title = f"{cause} ended the output inside {kind}."
    yield Finding.of(rules.STRUCTURE_CUT, title, evidence, remedy, ending.tokens - 1, fix)


def _cut_call(trace: Trace) -> tuple[str, str] | None:
    turn, ending = trace.turn, trace.ending
    arguments = turn.tool_calls[-1].arguments if turn.tool_calls else ""
    if is_whole_json(arguments):
        return None
    is_cut = open_json(arguments) is not None
    if not is_cut and turn.ended_inside_call:  # arguments in another syntax, or not yet begun
        is_cut = ending.finish_reason == "length" or (ending.reason is Reason.STOP_SEQUENCE and _call_went_on(trace))
    return ("a tool call's arguments", arguments) if is_cut else None


def _call_went_on(trace: Trace) -> bool:
    """A stop sequence may be the marker that closes the call, which loses nothing."""
    calls, whole = trace.turn.tool_calls, trace.with_brakes(trace.brakes_with((), None, None)).turn.tool_calls
    if not calls or len(whole) < len(calls):
        return bool(whole)
    return len(whole[len(calls) - 1].arguments.strip()) > len(calls[-1].arguments.strip())


def _cut_answer(trace: Trace) -> tuple[str, str] | None:
    answer, ending, messages = trace.turn.answer, trace.ending, trace.prompt.messages
    if trace.turn.ended_in != "answer":
        return None
    is_prefilled = messages and messages[-1].get("role") == "assistant"
    before = last_message(trace, "assistant") if is_prefilled else trace.prompt.raw or ""
    if not (structure := open_structure(answer, before)):
        return None
    # Stopping at the closing fence is a common way to get just the code.
    if structure.kind != "JSON" and ending.reason is Reason.STOP_SEQUENCE:
        return (structure.kind, answer) if open_structure(answer + (ending.matched or ""), before) else None
    return structure.kind, answer
