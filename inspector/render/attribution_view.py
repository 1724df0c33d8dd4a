"""An attribution as the browser draws it. All steps go at once, so selecting one needs no round trip."""

import json
import math
from typing import Any

from inspector.analysis.attribution import Attribution, PromptPart, written
from inspector.analysis.prompt_parts import other_content, texts_of
from inspector.common.wording import inert, percent
from inspector.trace.request import Message

_FULL_TINT = 0.05  # a smaller change never gets the full tint, even if it is the largest

_Piece = tuple[str, int | None]
"""Text, and the index of the part that tints it."""


def view_data(attribution: Attribution) -> str:
    prompt = written(attribution.trace)
    messages = [{"role": "", "content": prompt}] if isinstance(prompt, str) else prompt
    index_of = {part.span: index for index, part in enumerate(attribution.parts)}
    finest = [(index_of[part.span], part) for part in attribution.finest]
    whole = {part.span.messages.start: index_of[part.span] for part in attribution.parts if part.kind == "message"}
    data = {
        "parts": [{"name": it.name, "note": it.note, "runs": bool(it.probabilities)} for it in attribution.parts],
        "messages": [
            {"role": inert(message["role"]), "part": whole.get(number), "pieces": _pieces(number, message, finest)}
            for number, message in enumerate(messages)
        ],
        "steps": [_step_data(attribution, step) for step in range(len(attribution.probabilities))],
    }
    return json.dumps(data, separators=(",", ":"))


def _pieces(number: int, message: Message, finest: list[tuple[int, PromptPart]]) -> list[_Piece]:
    own = [(index, part.span) for index, part in finest if number in part.span.messages]
    whole = next((index for index, span in own if span.slot is None), None)
    pieces: list[_Piece] = []
    for slot, text in texts_of(message).items():
        done = 0
        for index, span in own:
            if span.slot == slot:
                pieces += [(text[done : span.start], None), (text[span.start : span.end], index)]
                done = span.end
        pieces += [(text[done:], whole), ("\n", None)]
    other = other_content(message)
    pieces = [*pieces, (other, whole)] if other else pieces[:-1]
    return [(inert(text.replace("\r\n", "\n")), index) for text, index in pieces if text]


def _step_data(attribution: Attribution, step: int) -> dict[str, Any]:
    """A part's push is from -1 to 1, and positive if EOS is higher with the part than without it."""
    largest = max([_FULL_TINT, *(abs(attribution.change(part, step) or 0) for part in attribution.finest)])
    changes = [attribution.change(part, step) or 0 for part in attribution.parts]
    strongest = attribution.strongest(step)
    return {
        "sentence": attribution.sentence_at(step),
        "token": attribution.trace.steps[step].label,
        "lead": next((index for index, part in enumerate(attribution.parts) if part is strongest), None),
        "figures": [percent(part.at(step)) if part.probabilities else "no figure" for part in attribution.parts],
        "pushes": [round(math.copysign(min(1, abs(change) / largest), -change), 2) for change in changes],
    }
