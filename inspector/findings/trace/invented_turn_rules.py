"""A model that went past its own turn and wrote someone else's."""

from collections.abc import Iterator

from inspector.common.wording import count, quote
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.chat_headers import last_message, user_header
from inspector.trace.invented_turns import InventedTurn, invented_turn
from inspector.trace.patterns import step_at, unheeded_end
from inspector.trace.trace import Trace

TITLES = {
    "speaker": "The model went on to write the next speaker's line.",
    "example": "The model answered, then went on to write the next entry.",
    "observation": "The model wrote its own observation, and did not wait for the tool's.",
}


def findings(trace: Trace) -> Iterator[Finding]:
    found = min([*_labelled(trace), *_under_header(trace)], key=lambda it: it.start, default=None)
    if found is None:
        return
    index, unheeded = step_at(trace, found.start), unheeded_end(trace)
    if unheeded is not None and unheeded <= index:  # the missing stop token is the cause
        return
    step = trace.steps[index]
    if step.special and step.text == found.stop:
        remedy = f"Make {step.label} a stop token."
        fix = Fix("Add it to the stop tokens", {"stop_tokens": [*trace.stop_ids, step.token_id]})
    else:
        remedy = f"End the output there with the stop sequence {quote(found.stop)}."
        fix = Fix(f"Add the stop sequence {quote(found.stop)}", {"stop": [*trace.brakes.stop, found.stop]})
    evidence = (
        f"Its own part ends at step {index}. Then comes {quote(found.label)}, "
        f"and it runs on for {count(trace.ending.tokens - index - 1, 'token')}."
    )
    yield Finding.of(rules.INVENTED_TURN, TITLES[found.kind], evidence, remedy, index, fix)


def _labelled(trace: Trace) -> Iterator[InventedTurn]:
    is_chat, text = trace.prompt.messages is not None, trace.text_with_special_tokens
    prompt = last_message(trace, "user") if is_chat else trace.prompt.raw or ""
    for span in trace.turn.spans:
        if span.part == "answer" and (found := invented_turn(text[span.start : span.end], prompt, is_chat)):
            yield found._replace(start=span.start + found.start)
            return


def _under_header(trace: Trace) -> Iterator[InventedTurn]:
    if not any(step.token_id not in trace.stop_ids for step in trace.steps if step.special):
        return
    if (header := user_header(trace)) and (start := trace.text_with_special_tokens.find(header.text)) > 0:
        index = step_at(trace, start)
        if trace.steps[index].special and index < trace.ending.tokens - 1:
            yield InventedTurn("speaker", start, header.text, header.text)
