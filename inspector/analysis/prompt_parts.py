"""The parts of a prompt that can be left out, from messages down to sentences, and the prompt without one."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from inspector.trace.request import Message, TextOrMessages

Kind = Literal["messages", "message", "passage", "code block", "line", "sentence"]

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
# CJK stops need no space after them. One inside a quotation that the sentence goes on from ends nothing.
_SENTENCE_END = re.compile(r"(?<![.!?…])[.!?…؟।]++[\"'”’)\]*]*+(?=\s)|(?<![。！？])[。！？]++(?![」』）])[”’]*+")
_ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|vs|cf|Fig|e\.g|i\.e)|(?<![\w'’])[A-Z])\.$")
_LIST_NUMBER = re.compile(r"[#*\s]*\w{1,3}\.")
_NEXT_CHARACTER = re.compile(r"\S")


@dataclass(frozen=True, kw_only=True)
class Span:
    """Whole messages, or the characters from `start` to `end` in one text of one message."""

    kind: Kind
    text: str
    messages: range
    """A raw prompt counts as message 0."""
    slot: int | None = None
    """Which of the message's content parts, 0 for plain text, or None for whole messages."""
    start: int = 0
    end: int = 0
    inner: tuple["Span", ...] = field(default=(), repr=False, compare=False)

    @property
    def order(self) -> tuple[int, ...]:
        """Sorts as the prompt reads, with a span before those inside it."""
        return self.messages.start, -self.messages.stop, -1 if self.slot is None else self.slot, self.start, -self.end

    @property
    def size(self) -> int:
        """This span and all those inside it."""
        return 1 + sum(span.size for span in self.inner)

    def holds(self, other: "Span") -> bool:
        if self.slot is None:
            return self != other and other.messages[0] in self.messages and other.messages[-1] in self.messages
        is_same_text = (self.messages, self.slot) == (other.messages, other.slot)
        return self != other and is_same_text and self.start <= other.start and other.end <= self.end


def split_prompt(prompt: TextOrMessages) -> tuple[Span, ...]:
    """The outermost parts. One that is the whole prompt gives way to those inside it."""
    if isinstance(prompt, str):
        spans = tuple(_split_text(prompt, 0, 0, keeps_lines=True))
    else:
        spans = tuple(_message_span(number, message) for number, message in enumerate(prompt))
    while len(spans) == 1 and spans[0].inner:
        spans = spans[0].inner
    return spans


def texts_of(message: Message) -> dict[int, str]:
    """By slot. Content parts that are not text, such as images, have none."""
    content = message.get("content")
    if not isinstance(content, list):
        return {0: content} if isinstance(content, str) else {}
    found = ((slot, part.get("text")) for slot, part in enumerate(content) if isinstance(part, dict))
    return {slot: text for slot, text in found if isinstance(text, str)}


def other_content(message: Message) -> str:
    """What a message holds besides text, written out."""
    content, texts = message.get("content"), texts_of(message)
    if isinstance(content, list):
        others = [part for slot, part in enumerate(content) if slot not in texts]
    else:
        others = [] if texts or content is None else [content]
    if calls := message.get("tool_calls"):
        others.append(calls)
    return " ".join(json.dumps(it, ensure_ascii=False) for it in others)


def without(prompt: TextOrMessages, span: Span) -> TextOrMessages:
    if isinstance(prompt, str):
        return _cut(prompt, span.start, span.end)
    before, after = prompt[: span.messages.start], prompt[span.messages.stop :]
    if span.slot is None:
        return (*before, *after)
    message = prompt[span.messages.start]
    text, content = _cut(texts_of(message)[span.slot], span.start, span.end), message["content"]
    if isinstance(content, list):
        content = [*content[: span.slot], content[span.slot] | {"text": text}, *content[span.slot + 1 :]]
    return (*before, message | {"content": content if isinstance(content, list) else text}, *after)


def grouped(spans: Sequence[Span], most: int) -> tuple[Span, ...]:
    """Neighbours joined into about `most` longer spans. Their text is only their two ends."""
    size = math.ceil(len(spans) / most)
    runs: list[list[Span]] = []
    for span in spans:
        if runs and len(runs[-1]) < size and runs[-1][0].slot == span.slot:
            runs[-1].append(span)
        else:
            runs.append([span])
    return tuple(run[0] if len(run) == 1 else _joined(run) for run in runs)


def _joined(run: list[Span]) -> Span:
    first, last = run[0], run[-1]
    return replace(
        first,
        kind="messages" if first.slot is None else "passage",
        text=f"{first.text} … {last.text}" if len(run) > 2 else f"{first.text} {last.text}",
        messages=range(first.messages.start, last.messages.stop),
        end=last.end,
        inner=tuple(run),
    )


def _message_span(number: int, message: Message) -> Span:
    texts = texts_of(message)
    inner = (span for slot, text in texts.items() for span in _split_text(text, number, slot, keeps_lines=False))
    text = "\n".join(filter(None, [*texts.values(), other_content(message)]))
    return Span(kind="message", text=text, messages=range(number, number + 1), inner=tuple(inner))


def _split_text(text: str, message: int, slot: int, keeps_lines: bool) -> Iterator[Span]:
    """A sentence never runs past its line. Fenced code is one part, which is split into lines only."""

    def span(kind: Kind, start: int, end: int, inner: Sequence[Span] = ()) -> Span:
        place = range(message, message + 1)
        return Span(kind=kind, text=text[start:end], messages=place, slot=slot, start=start, end=end, inner=(*inner,))

    lines = _LINE.finditer(text)
    for line in lines:
        if fence := _FENCE.match(line[0]):
            code, end = [], line.end()
            for inside in lines:
                end = inside.end()
                if inside[0].startswith(fence[0]) and not inside[0].strip(fence[0][0]):
                    break
                code.append(span("line", *inside.span()))
            yield span("code block", line.start(), end, code)
            continue
        sentences = [span("sentence", line.start() + start, line.start() + end) for start, end in _sentences(line[0])]
        yield from [span("line", *line.span(), sentences)] if keeps_lines and len(sentences) > 1 else sentences


def _sentences(line: str) -> Iterator[tuple[int, int]]:
    start = 0
    for stop in _SENTENCE_END.finditer(line):
        end, following = stop.end(), _NEXT_CHARACTER.search(line, stop.end())
        if not following:
            break
        is_label = _ABBREVIATION.search(line, max(start, end - 6), end) or (
            start == 0 and end < 10 and _LIST_NUMBER.fullmatch(line, 0, end) and line[end - 2].isdigit()
        )
        # "etc. and so on" goes on, but a prompt that is all in lower case still has sentences.
        goes_on = following[0].islower() and not line[start].islower() and stop[0][0] in ".…"
        if not (is_label or goes_on):
            yield start, end
            start = following.start()
    yield start, len(line)


def _cut(text: str, start: int, end: int) -> str:
    """Of the gaps on either side the wider stays, so that paragraphs and indentation are as they were."""
    head, tail = text[:start].rstrip(), text[end:].lstrip()
    before, after = text[len(head) : start], text[end : len(text) - len(tail)]
    if not tail:
        return head + after if head else ""
    if "\n" not in after:
        return head + before + tail
    breaks = max(before, after, key=lambda gap: gap.count("\n")) if head else before
    return head + breaks[: breaks.rfind("\n") + 1] + after.rpartition("\n")[2] + tail
