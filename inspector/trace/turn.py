"""The parts of a turn: reasoning, answer and tool calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Part = Literal["reasoning", "answer", "tool_call"]


class Markers(NamedTuple):
    """The text that opens and closes one part."""

    part: Part
    opener: str
    closer: str


KNOWN_MARKERS = (
    Markers("reasoning", "<think>", "</think>"),
    Markers("reasoning", "<thinking>", "</thinking>"),
    Markers("reasoning", "[THINK]", "[/THINK]"),
    Markers("reasoning", "<|channel|>analysis", "<|end|>"),
    Markers("tool_call", "<tool_call>", "</tool_call>"),
)


@dataclass(frozen=True, slots=True)
class Span:
    part: Part
    start: int
    end: int
    """Its content without the markers, as characters of the joined step texts, which `Step.offset` counts too."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str | None
    arguments: str
    """As the model wrote them, which may be cut or invalid."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    reasoning: str = ""
    answer: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    spans: tuple[Span, ...] = ()
    ended_in: Part = "answer"
    """The part that was still open where the output ended."""


def read_turn(text: str, prompt_end: str = "", markers: Sequence[Markers] = KNOWN_MARKERS) -> Turn:
    """`text` holds the spellings of special tokens. A template may have opened a part at the end of the prompt."""
    current = next((it for it in markers if prompt_end.rstrip().endswith(it.opener)), None)
    spans, position = [], 0
    while True:
        if current:
            end = text.find(current.closer, position)
            spans.append(Span(current.part, position, len(text) if end < 0 else end))
            if end < 0:
                break
            position, current = end + len(current.closer), None
        else:
            openers = ((start, it) for it in markers if (start := text.find(it.opener, position)) >= 0)
            end, current = min(openers, default=(len(text), None))
            spans.append(Span("answer", position, end))
            if current is None:
                break
            position = end + len(current.opener)

    def contents(part: Part) -> list[str]:
        return [text[span.start : span.end] for span in spans if span.part == part]

    return Turn(
        reasoning="".join(contents("reasoning")),
        answer="".join(contents("answer")),
        tool_calls=tuple(ToolCall(None, content) for content in contents("tool_call")),
        spans=tuple(spans),
        ended_in=spans[-1].part,
    )
