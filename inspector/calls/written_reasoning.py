"""Reasoning that a server with no reasoning parser left in the answer, between the model's own markers."""

from inspector.calls.call import Call
from inspector.trace.part_markers import KNOWN_MARKERS
from inspector.trace.part_spans import find_spans

_OPENERS = tuple(it.opener for it in KNOWN_MARKERS if it.part == "reasoning")
# Many templates write the opener themselves, so that only this is in the output.
_LONE_CLOSER = "\n</think>"


def split_written_reasoning(call: Call) -> None:
    """A tool call that was left as text stays in the answer, since that is where the caller gets it."""
    text = call.answer
    if call.reasoning or not (text.lstrip().startswith(_OPENERS) or _LONE_CLOSER in text):
        return
    if (spans := find_spans(text, {}, None)) and (first := spans[0]).part == "reasoning":
        rest = text[first.end :].lstrip()
        closer = next((it.closer for it in KNOWN_MARKERS if it.closer and rest.startswith(it.closer)), "")
        call.reasoning, call.answer = text[first.start : first.end], rest.removeprefix(closer).lstrip()
