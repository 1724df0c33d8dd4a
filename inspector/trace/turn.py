"""The parts of a turn: reasoning, answer and tool calls, from a model's markers or a server's fields."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from inspector.trace.part_markers import Markers, Part
from inspector.trace.part_spans import Span, find_spans
from inspector.trace.steps import Step
from inspector.trace.tool_calls import ToolCall, is_whole_json, streamed_calls, written_calls

__all__ = ["PART_COUNTS", "Part", "Span", "ToolCall", "Turn", "TurnReader"]

PART_COUNTS = ("reasoning_tokens", "answer_tokens", "tool_call_tokens")


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    reasoning: str = ""
    answer: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    spans: tuple[Span, ...] = ()
    """A part that a server hid, or sent apart from its text, has an empty span."""
    ended_in: Part = "answer"
    """The last part that had begun where the output ended."""
    ended_inside_call: bool = False
    """Whether the last tool call was left unfinished."""
    reasoning_tokens: int = 0
    answer_tokens: int = 0
    tool_call_tokens: int = 0
    """Markers and other special tokens count towards no part."""
    step_parts: tuple[Part | None, ...] = field(default=(), repr=False)
    """The part of each step up to the ending."""

    @property
    def has_parts(self) -> bool:
        """Whether there is more to it than an answer."""
        return any(span.part != "answer" for span in self.spans)

    @property
    def is_empty(self) -> bool:
        """Whether the caller got neither an answer nor a tool call."""
        return not self.answer.strip() and not self.tool_calls

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in PART_COUNTS}

    def document(self) -> dict[str, Any]:
        return {
            "reasoning": self.reasoning,
            "answer": self.answer,
            "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in self.tool_calls],
            "spans": [{"part": span.part, "start": span.start, "end": span.end} for span in self.spans],
            "ended_in": self.ended_in,
            "ended_inside_call": self.ended_inside_call,
            **self.counts,
        }


class TurnReader:
    """Finds the parts in all the recorded steps once. The turn under any brakes is then a prefix of them."""

    def __init__(
        self,
        steps: Sequence[Step],
        prompt: str | None,
        prefill: str = "",
        markers: Sequence[Markers] = (),
        tools: Collection[str] = (),
    ) -> None:
        self._steps = steps
        self._text = "".join(step.text for step in steps)
        self._offsets = [step.offset for step in steps]
        self._spans: list[tuple[int, Span]] = []
        """Each with the first step that may hold it, since steps with no text share an offset."""
        first = 0
        for part, group in groupby(steps, lambda step: step.part):
            run = list(group)
            start, end = run[0].offset, run[-1].offset + len(run[-1].text)
            if part:
                self._spans.append((first, Span(part, start, end)))
            elif start < end:
                specials = {it.offset - start: it.offset - start + len(it.text) for it in run if it.special and it.text}
                before = "" if first else prompt  # only the first run follows the prompt
                found = find_spans(
                    self._text[start:end],
                    specials,
                    before,
                    prefill="" if first else prefill,
                    learned=markers,
                    tools=tools,
                )
                self._spans += [(first, replace(it, start=it.start + start, end=it.end + start)) for it in found]
            first += len(run)

    def calls_a_tool(self, steps: int) -> bool:
        """Whether a tool call has begun within this many steps."""
        cut = self._offsets[steps] if steps < len(self._offsets) else len(self._text)
        return any(span.part == "tool_call" for span in self._spans_within(steps, cut))

    def turn(self, steps: int, cut: int, by_stop_token: bool) -> Turn:
        """The turn in this many steps, whose text reaches the caller up to the character `cut`."""
        spans = tuple(self._spans_within(steps, cut))
        texts = [self._plain(span.start, span.end) for span in spans]
        begun = [span for span, text in zip(spans, texts, strict=True) if span.part != "answer" or text.strip()]
        ended_in = begun[-1].part if begun else "answer"
        calls = streamed_calls(delta for step in self._steps[:steps] for delta in step.calls)
        calls = calls or [call for span in spans if span.part == "tool_call" for call in self._calls_in(span)]
        parts = self._step_parts(steps, spans)

        def joined(part: Part, separator: str) -> str:
            return separator.join(text for span, text in zip(spans, texts, strict=True) if span.part == part and text)

        return Turn(
            reasoning=joined("reasoning", "\n"),
            answer=joined("answer", ""),
            tool_calls=tuple(calls),
            spans=spans,
            ended_in=ended_in,
            ended_inside_call=ended_in == "tool_call" and not begun[-1].closed and _is_cut(calls, by_stop_token),
            reasoning_tokens=parts.count("reasoning"),
            answer_tokens=parts.count("answer"),
            tool_call_tokens=parts.count("tool_call"),
            step_parts=tuple(parts),
        )

    def _step_parts(self, steps: int, spans: Sequence[Span]) -> list[Part | None]:
        parts = [step.part for step in self._steps[:steps]]
        for span in spans:
            if span.start < span.end:
                for index in self._steps_holding(span.start, span.end):
                    if index < steps and not self._steps[index].special:
                        parts[index] = parts[index] or span.part
        return parts

    def _spans_within(self, steps: int, cut: int) -> Iterator[Span]:
        for first, span in self._spans:
            if first >= steps or span.start > cut:
                return
            yield span if span.end < cut else replace(span, end=cut, closed=span.closed and span.end == cut)

    def _steps_holding(self, start: int, end: int) -> range:
        return range(max(0, bisect_right(self._offsets, start) - 1), bisect_left(self._offsets, end))

    def _plain(self, start: int, end: int) -> str:
        """Without the spellings of special tokens."""
        steps = (self._steps[index] for index in self._steps_holding(start, end))
        return "".join(it.text[max(0, start - it.offset) : end - it.offset] for it in steps if not it.special)

    def _calls_in(self, span: Span) -> Iterator[ToolCall]:
        """Special tokens separate a call's name from its arguments, so they are taken out afterwards."""
        held = (self._steps[index] for index in self._steps_holding(span.start, span.end))
        specials = {step.text for step in held if step.special and step.text}
        for call in written_calls(self._text[span.start : span.end], span.recipient):
            arguments = call.arguments
            for spelling in specials:
                arguments = arguments.replace(spelling, "")
            yield ToolCall(call.name, arguments)


def _is_cut(calls: Sequence[ToolCall], by_stop_token: bool) -> bool:
    """For a last call that no marker closed. A stop token does close code, or a call that has no arguments."""
    if not calls or calls[-1] == ToolCall(None, ""):
        return True
    arguments = calls[-1].arguments.strip()
    if is_whole_json(arguments) or (arguments.startswith("(") and arguments.endswith(")")):
        return False
    return not by_stop_token or arguments.startswith(("{", "[", "(", "<"))
