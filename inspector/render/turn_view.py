"""The returned text, with the parts of a turn set apart."""

from typing import NamedTuple

from inspector.common.wording import count, quote
from inspector.render.safe_html import safe, text_html
from inspector.trace.matcher import Ending
from inspector.trace.trace import Trace
from inspector.trace.turn import Part, Turn


class Section(NamedTuple):
    part: Part
    title: str
    text: str
    when_empty: str = "(no text)"


def sections(turn: Turn, ending: Ending) -> list[Section]:
    """Empty for a turn that is only an answer."""
    if not turn.has_parts:
        return []

    def titled(name: str, tokens: int) -> str:
        return f"{name}, {'about ' if ending.approximate else ''}{count(tokens, 'token')}" if tokens else name

    found = []
    if any(span.part == "reasoning" for span in turn.spans):
        when_empty = "(the server did not send it)" if turn.reasoning_tokens else "(no text)"
        found.append(Section("reasoning", titled("Reasoning", turn.reasoning_tokens), turn.reasoning, when_empty))
    if turn.answer.strip() or not turn.tool_calls:
        found.append(Section("answer", titled("Answer", turn.answer_tokens), turn.answer))
    for number, call in enumerate(turn.tool_calls, 1):
        title = f"Tool call to {quote(call.name)}" if call.name else "Tool call"
        is_cut = turn.ended_inside_call and number == len(turn.tool_calls)
        found.append(Section("tool_call", title + (", unfinished" if is_cut else ""), call.arguments, "(no arguments)"))
    return found


def returned_html(trace: Trace) -> str:
    return sections_html(sections(trace.turn, trace.ending)) or text_html(trace.ending.text)


def sections_html(parts: list[Section]) -> str:
    return "".join(
        f'<div class="si-part si-{it.part}"><p class="si-note">{safe(it.title)}</p>'
        f'<div class="si-text" tabindex="0" data-empty="{it.when_empty}">{safe(it.text)}</div></div>'
        for it in parts
    )


def parts_legend(turn: Turn) -> str:
    """What to add to the ribbon's legend, with a space after it."""
    parts = {span.part for span in turn.spans}
    words = {"reasoning": "Dotted line: reasoning. ", "tool_call": "Solid line: tool call. "}
    return "".join(sentence for part, sentence in words.items() if part in parts)
