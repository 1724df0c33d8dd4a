"""JSON, tool arguments or a code fence that a call left open or invalid."""

from inspector.calls.call import COMPLETED, CUT, Call, Outcome
from inspector.common.wording import quote, tail
from inspector.findings import rules
from inspector.findings.call.fault import Fault
from inspector.findings.finding import Finding, Fix
from inspector.trace.structures import open_json, open_structure
from inspector.trace.tool_calls import is_whole_json


def fault(call: Call) -> Fault | None:
    if call.outcome not in COMPLETED and call.outcome not in CUT:
        return None
    for tool_call in call.tool_calls:
        arguments = tool_call.arguments
        # A custom tool takes plain text, and a tool with no parameters may get nothing.
        if arguments.lstrip().startswith("{") and not is_whole_json(arguments):
            is_open = call.outcome in CUT or open_json(arguments) is not None
            what = "a tool call's arguments"
            return _cut(call, what, arguments) if is_open else _invalid("A tool call's arguments are", arguments)
    answer = call.answer
    if call.tool_calls or not answer:
        return None
    if answer[0] in "{[" and is_whole_json(answer):
        return None
    if "{" in answer or "[" in answer or "```" in answer:
        # Stopping at the closing fence is a common way to get just the code, and a raw prompt may have opened it.
        expects_open_fence = any("`" in stop for stop in call.stop) or call.api == "openai-completions"
        if (structure := open_structure(answer)) and (structure.kind == "JSON" or not expects_open_fence):
            return _cut(call, structure.kind, answer)
    if call.wants_json and call.outcome in COMPLETED and not is_whole_json(answer):
        return _invalid("JSON was asked for, and the answer is", answer)
    return None


def _cut(call: Call, kind: str, text: str) -> Fault:
    fix, remedy = None, "Give the output room to finish, and check the finish reason before you parse or run it."
    evidence = f"It is still open where the output ends, at {quote(tail(text, 40))}."
    if call.outcome in CUT:
        title = f"{'max_tokens' if call.outcome is Outcome.MAX_TOKENS else 'The context limit'} ended the output"
    elif call.outcome is Outcome.STOP_SEQUENCE and isinstance(call.matched, str):
        title = f"The stop sequence {quote(call.matched)} ended the output"
        remedy = "Remove the stop sequence, or use one that cannot occur inside. Its own text is never returned."
        others = [stop for stop in call.stop if stop != call.matched]
        fix = Fix(f"Remove the stop sequence {quote(call.matched)}", {"stop": others})
    else:
        title, remedy = "The output ended", "Retry, or constrain the output's format."
        if call.stop and (call.may_be_stop_sequence or call.outcome is Outcome.STOP_SEQUENCE):
            remedy = f"Check whether the stop sequence {' or '.join(map(quote, call.stop))} can occur inside it."
    return Fault(Finding.of(rules.STRUCTURE_CUT, f"{title} inside {kind}.", evidence, remedy, fix=fix))


def _invalid(subject: str, text: str) -> Fault:
    rule = rules.BROKEN_JSON
    return Fault(Finding.of(rule, f"{subject} not valid JSON.", f"It reads {quote(text, 120)}.", rule.remedy))
