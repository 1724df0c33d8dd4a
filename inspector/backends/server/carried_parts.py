"""Reasoning and tool calls that a chat's fields began, and that a plain completion goes on with."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.trace.part_markers import KNOWN_MARKERS
from inspector.trace.steps import Step

_REASONING_CLOSERS = tuple(it.closer.encode() for it in KNOWN_MARKERS if it.part == "reasoning")
_CALL_OPENERS = tuple(it.opener.encode() for it in KNOWN_MARKERS if it.part == "tool_call")


def is_inside_unmarked_call(steps: Sequence[Step]) -> bool:
    if not steps or steps[-1].part != "tool_call":
        return False
    text = b"".join(step.bytes for step in steps if step.part != "reasoning")
    return not any(opener in text for opener in _CALL_OPENERS)


def with_parts_carried(steps: list[Step], first: int) -> list[Step]:
    """The steps from `first` on came with no fields, so they are given the part that was open."""
    part = steps[first - 1].part if 0 < first < len(steps) else None
    if part == "tool_call":  # the markers in the text now tell the calls, from their start
        return [replace(step, part=None, calls=()) if step.part == part else step for step in steps]
    if part != "reasoning":
        return steps
    carried, text = list(steps), b"".join(step.bytes for step in steps[:first])
    for index, step in enumerate(steps[first:], first):
        if step.special or any(closer in text for closer in _REASONING_CLOSERS):
            break
        carried[index], text = replace(step, part=part), text + step.bytes
    return carried
