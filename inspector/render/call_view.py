"""An explained call: its verdict and its text in parts, for the page, the terminal and the export."""

import json

from inspector.analysis.explanation import Choice, Explanation
from inspector.calls.call import COMPLETED, Call, Outcome
from inspector.calls.verdict import call_verdict, evidence, facts_line
from inspector.common.wording import count, quote
from inspector.render.safe_html import headline_html, note_html, text_html
from inspector.render.turn_view import Section, sections_html
from inspector.trace.stop_rule import Reason
from inspector.trace.tool_calls import is_whole_json

_REASONS = {
    Outcome.FINISHED: Reason.STOP_TOKEN,
    Outcome.TOOL_CALL: Reason.STOP_TOKEN,
    Outcome.STOP_SEQUENCE: Reason.STOP_SEQUENCE,
    Outcome.MAX_TOKENS: Reason.MAX_TOKENS,
    Outcome.CONTEXT_LIMIT: Reason.CONTEXT_LIMIT,
}
UNTRIED = "This has not been tried, since only the provider can run it."


def reason_of(call: Call) -> Reason:
    """The brake whose icon and colour stand for this call's ending."""
    return _REASONS.get(call.outcome, Reason.UNRECORDED)


def choice_verdict(call: Call) -> str:
    return f"Choice {call.choice}: {call_verdict(call)}" if call.choices > 1 else call_verdict(call)


def call_sections(call: Call) -> list[Section]:
    if not call.has_text:
        return [Section("answer", "Answer", "", "(not in the log)")]
    found = []
    if call.reasoning or call.reasoning_tokens:
        title = f"Reasoning, {count(call.reasoning_tokens, 'token')}" if call.reasoning_tokens else "Reasoning"
        found.append(Section("reasoning", title, call.reasoning, "(the provider did not send it)"))
    if call.answer.strip() or not call.tool_calls:
        found.append(Section("answer", "Answer", call.answer, "(not text)" if call.has_other_output else "(no text)"))
    for tool_call in call.tool_calls:
        title = f"Tool call to {quote(tool_call.name)}" if tool_call.name else "Tool call"
        is_cut = call.outcome not in COMPLETED and not is_whole_json(tool_call.arguments)
        found.append(
            Section("tool_call", f"{title}, unfinished" if is_cut else title, tool_call.arguments, "(no arguments)")
        )
    return found


def verdict_html(choice: Choice) -> str:
    call = choice.call
    return headline_html(reason_of(call), choice_verdict(call), facts_line(call)) + "".join(
        map(note_html, evidence(call))
    )


def call_text_html(call: Call) -> str:
    return sections_html(call_sections(call))


def corrected_json(explanation: Explanation) -> str:
    return json.dumps(explanation.corrected_request, indent=2, ensure_ascii=False)


def correction_note(explanation: Explanation) -> str:
    return " ".join([*explanation.notes, *([UNTRIED] if explanation.corrected_request else [])])


def correction_html(explanation: Explanation) -> str:
    note = note_html(correction_note(explanation))
    if explanation.corrected_request is None:
        return note
    return f"<h2>Corrected request</h2>{note}{text_html(corrected_json(explanation))}"
