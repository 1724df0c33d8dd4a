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
_JSON = json.JSONDecoder(strict=False)


class Stream(NamedTuple):
    documents: list[Json]
    is_framed: bool
    """Whether the text itself shows that it is a stream, even with one event."""
    has_gap: bool
    """Whether an event before the last could not be read."""


def split_stream(text: str) -> Stream:
    """An event that was cut at the end is left out."""
    text = text.lstrip("\ufeff \t\r\n")
    is_sse = not text.startswith(("{", "[")) and bool(_SSE_DATA.search(text))
    found = _server_sent(text) if is_sse else _values(text)
    while found and found[-1] is None:
        found.pop()
    documents = [it for it in found if it is not None]
    return Stream(documents, is_sse or text.startswith("["), len(documents) < len(found))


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
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < len(text):
        try:
            value, position = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            is_second_gap = any(it is None for it in found)  # an error costs a pass over the text, so allow only one
            if is_second_gap or not (line := _NEXT_LINE_OF_JSON.search(text, start)):
                break
            found.append(None)
            position = line.end()
        else:
            if isinstance(value, dict):
                found.append(text[start:position].encode())
    return found
