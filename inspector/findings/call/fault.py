"""A finding about a call, with what it cost."""

from typing import NamedTuple

from inspector.calls.call import Call
from inspector.findings.finding import Finding


class Fault(NamedTuple):
    finding: Finding
    wasted: float = 1.0
    """The share of the output that was of no use. A log has no tokens, so part of a text is judged by its length."""


def share_after(call: Call, start: int) -> float:
    """The share of the output from this character of the answer on. Hidden reasoning is counted but not logged."""
    if call.reasoning_tokens and call.output_tokens:
        return (1 - start / len(call.answer)) * max(0, 1 - call.reasoning_tokens / call.output_tokens)
    return (len(call.answer) - start) / (len(call.reasoning) + len(call.answer))
