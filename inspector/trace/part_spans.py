"""Where the parts of a turn lie in a text that holds the spellings of its special tokens."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from inspector.trace.part_markers import KNOWN_MARKERS, MESSAGE_FORMATS, Markers, MessageFormat, Part

_LONGEST_HEADER = 200
_RECIPIENT = re.compile(r"\bto=(?:functions\.)?([^\s<]+)")
_SPACE = re.compile(r"\s*")
_FENCE = re.compile(r"^ *```", re.MULTILINE)
_BARE_CALL = re.compile(r'\{\s*(?:"type":\s*"function",\s*)?"name":\s*"([^"]+)"')
_BEFORE_A_MENTION = " `\"'“‘("


@dataclass(frozen=True, slots=True)
class Span:
    part: Part
    start: int
    end: int
    """Its content without the markers, as characters of the joined step texts, which `Step.offset` counts too."""
    closed: bool = False
    """Whether its closing marker came."""
    recipient: str | None = None
    """The tool that a message's header names."""


def find_spans(
    text: str,
    specials: Mapping[int, int],
    prompt: str | None,
    *,
    prefill: str = "",
    learned: Sequence[Markers] = (),
    tools: Collection[str] = (),
) -> list[Span]:
    """`specials` maps each special token's start to its end. `prompt` is None when a server keeps it to itself.

    The turn may have begun in the prompt: the template opened a part, or the caller wrote a `prefill`.
    """
    markers = {it.opener: it for it in (*learned, *KNOWN_MARKERS) if it.opener.strip()}
    message_format, lead = _message_format(text, prompt or "")
    if not message_format:
        lead = _lead(text, prompt, prefill, markers.values())
    shift = len(lead)
    shifted = {start + shift: end + shift for start, end in specials.items()}
    if message_format:
        spans = _message_spans(lead + text, message_format)
    else:
        spans = _TaggedText(lead + text, shifted, markers, tools).spans()
    return [
        replace(span, start=max(0, span.start - shift), end=span.end - shift)
        for span in spans
        if span.end > shift or (span.end == shift and not span.closed)
    ]


def _any_of(literals: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(literals, key=len, reverse=True))) or "(?!)")


def _message_format(text: str, prompt: str) -> tuple[MessageFormat | None, str]:
    """The format in use, and the message that the prompt left open."""
    for it in MESSAGE_FORMATS:
        start = max(map(prompt.rfind, it.starts))
        lead = prompt[start:] if start >= 0 else ""
        is_header = len(lead) < _LONGEST_HEADER and "\n" not in lead
        is_open = (is_header or _any_of(it.bodies).search(lead)) and not _any_of(it.closers).search(lead)
        if lead and is_open and _any_of(it.bodies).search(prompt + text):
            return it, lead
        if text.startswith(it.first_tokens):
            return it, ""
    return None, ""


def _message_spans(text: str, message_format: MessageFormat) -> Iterator[Span]:
    bodies, closers = _any_of(message_format.bodies), _any_of(message_format.closers)
    header_starts = (*message_format.starts, *message_format.first_tokens)
    position = 0
    while position < len(text):
        closer = closers.search(text, position)
        end = closer.start() if closer else len(text)
        if body := bodies.search(text, position, min(end, position + _LONGEST_HEADER)):
            header = text[position : body.start()]
            part, recipient = _addressed(header, message_format.bodies[body[0]])
            yield Span(
                "tool_call" if closer and closer[0] == "<|call|>" else part, body.end(), end, bool(closer), recipient
            )
        else:
            # Either a header that was cut short, or text that the model wrote with no header at all.
            bare = _without_role(text[position:end], message_format)
            is_header = len(bare) <= _LONGEST_HEADER and (bare == " to" or bare.startswith((*header_starts, " to=")))
            if bare.strip() and not is_header:
                yield Span("answer", end - len(bare), end, bool(closer))
        position = closer.end() if closer else end


def _without_role(message: str, message_format: MessageFormat) -> str:
    start = _any_of(message_format.starts).match(message)
    return message[start.end() :].removeprefix("assistant") if start else message


def _addressed(header: str, part: Part) -> tuple[Part, str | None]:
    recipient = match[1] if (match := _RECIPIENT.search(header)) else None
    if recipient not in (None, "self", "user"):
        return "tool_call", recipient
    return "reasoning" if recipient == "self" or "<|channel|>analysis" in header else part, None


def _lead(text: str, prompt: str | None, prefill: str, markers: Iterable[Markers]) -> str:
    """What came of this turn before the first generated token."""
    for it in markers:
        if it.part != "reasoning":
            continue
        if prompt is None:
            # The server's template may have opened the reasoning. Then its closer comes alone, and ends a line.
            before, found, _ = text.partition(it.closer + "\n")
            if it.closer and found and before and before[-1] not in _BEFORE_A_MENTION and it.opener not in before:
                return it.opener
        elif prompt.rstrip().removesuffix(prefill.strip()).rstrip().endswith(it.opener):
            return it.opener + prefill
    return prefill


class _TaggedText:
    """Whatever no marker encloses is the answer."""

    def __init__(
        self, text: str, specials: Mapping[int, int], markers: Mapping[str, Markers], tools: Collection[str]
    ) -> None:
        self._text, self._specials, self._markers, self._tools = text, specials, markers, tools
        self._openers = _any_of(markers)
        self._call_openers = _any_of(opener for opener, it in markers.items() if it.part == "tool_call")
        self._reasoning_closers = _any_of(it.closer for it in markers.values() if it.part == "reasoning" and it.closer)
        self._fences = [fence.start() for fence in _FENCE.finditer(text)]

    def spans(self) -> Iterator[Span]:
        text, position = self._text, 0
        while position < len(text):
            start = self._skip_framing(position)
            if opener := self._openers.match(text, start):
                span, position = self._enclosed(self._markers[opener[0]], opener.end())
                if span.start < span.end or not span.closed:
                    yield span
            elif closer := self._reasoning_closers.match(text, start):  # the model chose not to reason
                position = closer.end()
            elif (call := _BARE_CALL.match(text, start)) and call[1] in self._tools:  # Llama 3 writes no marker
                yield Span("tool_call", start, position := len(text))
            else:
                # Reasoning opens only between parts, so `<think>` in an answer is a mention of it.
                end = self._next_call(start)
                if start < end or not position:
                    yield Span("answer", start if position else 0, end)
                position = end

    def _skip_framing(self, position: int) -> int:
        """Past white space, and special tokens that open no part."""
        while True:
            position = self._skip_space(position)
            if position not in self._specials or self._openers.match(self._text, position):
                return position
            position = self._specials[position]

    def _skip_space(self, position: int) -> int:
        space = _SPACE.match(self._text, position)
        return space.end() if space else position

    def _enclosed(self, markers: Markers, position: int) -> tuple[Span, int]:
        """The part that opens here, and where the next one may."""
        start = self._skip_space(position)
        found = self._text.find(markers.closer or markers.opener, position)
        if found < 0:
            return Span(markers.part, start, len(self._text)), len(self._text)
        end = start + len(self._text[start:found].rstrip())
        return Span(markers.part, start, end, closed=True), found + len(markers.closer)

    def _next_call(self, position: int) -> int:
        """A marker that is quoted, follows a space or stands in a code block is only mentioned."""
        for opener in self._call_openers.finditer(self._text, position):
            start = opener.start()
            is_fenced = bisect_left(self._fences, start) % 2
            if start in self._specials or not (is_fenced or self._text[start - 1] in _BEFORE_A_MENTION):
                return start
        return len(self._text)
