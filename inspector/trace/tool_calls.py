"""The name and arguments in a tool call, however the family writes it and wherever it was cut."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inspector.trace.steps import CallDelta

_SPACE_OR_SEPARATOR = re.compile(r"[\s,;\[\]]*")
_JSON_NAME = re.compile(r'"(?:tool_)?name"\s*:\s*"([^"]*)"')
_JSON_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args)"\s*:\s*')
_JSON_START = re.compile(r"\[?\s*\{")
_STRING_OR_BRACKET = re.compile(r"""\"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[\[\]{}()]""", re.DOTALL)
_PYTHON_CALL = re.compile(r"[\s,\[]*+([\w.-]++)(?=\()")
_GEMMA_QUOTE = '<|"|>'
# Each call in a block: what comes before its arguments, and what comes after them.
_LAYOUTS = (
    (re.compile(r"<function=([^>\n]{1,200})>"), "</function>"),
    (re.compile(r'invoke name="([^"\n]{1,200})">'), re.compile(r"</[^<>]{0,20}invoke>")),
    (re.compile(r"begin｜>function<｜tool▁sep｜>([\w.-]+)\s*(?:```json)?"), re.compile(r"(?:```)?<｜tool▁call▁end｜>")),
    (re.compile(r"<｜tool▁call▁begin｜>([\w.-]+)<｜tool▁sep｜>"), "<｜tool▁call▁end｜>"),
)
_LEADING_NAME = re.compile(r'(?:call:)?([\w.-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\]|">|(?=\s*[{<])|$)')


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str | None
    arguments: str
    """As the model wrote them, which may be cut or invalid."""


def written_calls(text: str, recipient: str | None = None) -> list[ToolCall]:
    """The calls between one pair of markers. `recipient` is the name, where a header gave it."""
    text = text.replace(_GEMMA_QUOTE, '"').strip()
    is_json = _JSON_START.match(text)
    if is_json and not recipient:
        return list(_json_calls(text))
    if _PYTHON_CALL.match(text):
        return list(_python_calls(text))
    for head, tail in () if is_json else _LAYOUTS:
        _, *pieces = head.split(text)
        if pieces:
            return [
                ToolCall(name, re.split(tail, rest, maxsplit=1)[0].strip())
                for name, rest in zip(pieces[::2], pieces[1::2], strict=True)
            ]
    if not recipient and (name := _LEADING_NAME.match(text)):
        return [ToolCall(name[1], text[name.end() :].strip())]
    return [ToolCall(recipient, text)]


def streamed_calls(deltas: Iterable[CallDelta]) -> list[ToolCall]:
    names: dict[int, str | None] = {}
    arguments: dict[int, list[str]] = {}
    for delta in deltas:
        names[delta.index] = names.get(delta.index) or delta.name
        arguments.setdefault(delta.index, []).append(delta.arguments)
    return [ToolCall(name, "".join(arguments[index])) for index, name in names.items()]


def is_whole_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _json_calls(text: str) -> Iterator[ToolCall]:
    position = text.index("{")
    while text.startswith("{", position):
        end = _bracket_end(text, position)
        call = text[position:end]
        if key := _JSON_ARGUMENTS.search(call):
            last = _bracket_end(call, key.end())
            arguments, envelope = call[key.end() : last], call[: key.start()] + call[last:]
        else:
            arguments, envelope = "", call
        name = _JSON_NAME.search(envelope)
        yield ToolCall(name[1] if name else None, arguments if key or name else call)
        separator = _SPACE_OR_SEPARATOR.match(text, end)
        position = separator.end() if separator else end


def _python_calls(text: str) -> Iterator[ToolCall]:
    position = 0
    while name := _PYTHON_CALL.match(text, position):
        position = _bracket_end(text, name.end())
        yield ToolCall(name[1], text[name.end() : position])


def _bracket_end(text: str, start: int) -> int:
    """Just past the bracket that matches the one at `start`, or the end of a text that was cut."""
    depth = 0
    for piece in _STRING_OR_BRACKET.finditer(text, start):
        depth += (piece[0] in "[{(") - (piece[0] in "]})")
        if depth <= 0:
            return piece.end()
    return len(text)
