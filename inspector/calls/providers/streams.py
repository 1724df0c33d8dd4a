"""The JSON documents in the raw text of a stream: server-sent events, one on each line, or an array."""

import json
import re
from typing import NamedTuple

from msgspec import Raw

from inspector.calls.call import Json
from inspector.calls.providers.decoding import decode

_SSE_DATA = re.compile(r"^[ \t]*data:", re.MULTILINE)
_SSE_OTHER = (b":", b"event:", b"id:", b"retry:")
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_NEXT_LINE_OF_JSON = re.compile(r"\n(?=\{)")
_MOST_BROKEN_LINES = 20  # each costs a pass over the text
_JSON = json.JSONDecoder(strict=False)


class Stream(NamedTuple):
    documents: list[Json]
    is_framed: bool
    """Whether the text shows that it is a stream, even if only one event is whole."""
    has_gap: bool
    """Whether an event before the last could not be read."""


def split_stream(text: str) -> Stream:
    """An event that was cut at the end is left out."""
    text = text.lstrip("\ufeff \t\r\n")
    is_sse = not text.startswith(("{", "[")) and bool(_SSE_DATA.search(text))
    found = _server_sent(text) if is_sse else _values(text)
    is_framed = is_sse or text.startswith("[") or len(found) > 1
    while found and found[-1] is None:
        found.pop()
    documents = [it for it in found if it is not None]
    return Stream(documents, is_framed, len(documents) < len(found))


def _server_sent(text: str) -> list[Json | None]:
    """None stands for an event that is no JSON. Pasted streams often lose the blank lines between events."""
    events: list[bytes] = []
    other_lines = []
    is_open = False
    for line in map(bytes.strip, text.encode().splitlines()):
        if line.startswith(b"data:"):
            data = line[5:].lstrip()
            if (
                is_open
                and data != b"[DONE]"
                and not (data.startswith(b'{"') and not events[-1].endswith((b"[", b",", b":")))
            ):
                events[-1] += b"\n" + data
            elif is_open := data.startswith(b"{"):
                events.append(data)
        elif not line:
            is_open = False
        elif line.startswith(b"error:"):  # older llama.cpp
            events.append(b'{"error":%s}' % line[6:])
        elif not line.startswith(_SSE_OTHER):
            other_lines.append(line)  # Gemini ends a stream that fails with a plain JSON error
    return [*map(_checked, events), *_values(b"\n".join(other_lines).decode())]


def _checked(data: bytes) -> Json | None:
    try:
        return decode(data, Raw)
    except ValueError:
        return None


def _values(text: str) -> list[Json | None]:
    found: list[Json | None] = []
    position = failures = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < len(text):
        try:
            value, position = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            if text.startswith("{", start):
                found.append(None)
            failures += 1
            if failures > _MOST_BROKEN_LINES or not (line := _NEXT_LINE_OF_JSON.search(text, start)):
                break
            position = line.end()
        else:
            if isinstance(value, dict):
                found.append(text[start:position].encode())
    return found
