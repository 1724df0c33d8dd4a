"""One event of a streamed answer, in one shape for every API."""

from dataclasses import replace
from typing import NamedTuple

from inspector.calls.call import Call
from inspector.trace.steps import CallDelta
from inspector.trace.tool_calls import is_whole_json


class Entry(NamedTuple):
    """A token as a server reports it."""

    data: bytes
    logprob: float | None
    token_id: int | None = None
    top: tuple["Entry", ...] = ()


class Event(NamedTuple):
    text: str
    entries: list[Entry]
    finish_reason: str | None
    matched: int | str | None
    """The stop token's id or the stop sequence, from servers that say."""
    generated: int | None
    """How many tokens so far."""
    reasoning: str = ""
    """The start of `text` that came as reasoning."""
    calls: tuple[CallDelta, ...] = ()
    reasoning_tokens: int | None = None


def text_event(reasoning: str, answer: str, entries: list[Entry], calls: tuple[CallDelta, ...] = ()) -> Event:
    return Event(reasoning + answer, entries, None, None, None, reasoning, calls)


def unscored_event(call: Call) -> Event:
    """All that a call said, for an API that has no logprobs."""
    calls = tuple(CallDelta(index, it.name, it.arguments) for index, it in enumerate(call.tool_calls))
    return text_event(call.reasoning, call.answer, [], calls)


class ToolCallNumbers:
    """Some servers give every call the index 0, so a name that follows whole arguments begins another call."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        """From the server's index of a call to ours."""
        self._texts: list[list[str]] = []

    def renumber(self, deltas: tuple[CallDelta, ...]) -> tuple[CallDelta, ...]:
        numbered = []
        for delta in deltas:
            number = self._numbers.get(delta.index)
            may_begin = delta.name and delta.arguments.startswith("{")
            if number is None or (may_begin and is_whole_json("".join(self._texts[number]))):
                number = self._numbers[delta.index] = len(self._texts)
                self._texts.append([])
            self._texts[number].append(delta.arguments)
            numbered.append(delta if number == delta.index else replace(delta, index=number))
        return tuple(numbered)

    @property
    def last_is_cut(self) -> bool:
        return bool(self._texts) and not is_whole_json("".join(self._texts[-1]))
