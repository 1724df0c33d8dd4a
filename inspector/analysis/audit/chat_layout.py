"""Where a template ends each reply of a chat, and what it leaves out.

Searching a rendered chat for its own text is unsafe, since a short reply also occurs in headers. So one chat of each
form is rendered with a marker in place of every text, and what that shows holds for all chats of that form.
"""

import re
from collections.abc import Callable, Collection, Hashable
from typing import Any, NamedTuple

from inspector.common.wording import quote
from inspector.tokenizing.chat_template import Options, TemplateRefusedError
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.request import Message

_FORMS_KEPT = 512
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_MARKER = re.compile(r"zq\d+(?:text|call|thought)\d+qz")


class Layout(NamedTuple):
    ends: dict[int, int | None]
    """By a reply's place in the chat: which of the chat's stop tokens ends it, counting from 0. None if none does."""
    stops: int
    lost: str | None


class LayoutReader:
    def __init__(
        self, render: Callable[[list[Message], Options], str], vocabulary: Vocabulary, stop_ids: Collection[int]
    ) -> None:
        self._render, self._vocabulary, self._stop_ids = render, vocabulary, stop_ids
        self._spellings = [vocabulary.tokenizer.convert_ids_to_tokens(it) for it in stop_ids]
        self._layouts: dict[Hashable, Layout] = {}

    def layout(self, chat: list[Message], options: Options) -> Layout:
        others = (
            repr([(name, bool(value) if name == "tools" else value) for name, value in options.items()])
            if options
            else ""
        )
        form = (hash(others), *map(_form, chat))
        if (layout := self._layouts.get(form)) is None:
            if len(self._layouts) == _FORMS_KEPT:
                self._layouts.clear()
            layout = self._layouts[form] = self._read(chat, options)
        return layout

    def reply_ends(self, layout: Layout, chat: list[Message], ids: list[int]) -> dict[int, int | None]:
        """The position in `ids` of each reply's stop token. Empty if this row does not follow its layout."""
        positions = [n for n, token_id in enumerate(ids) if token_id in self._stop_ids]
        typed = [0] * len(chat)
        if len(positions) != layout.stops:  # the messages' own text holds stop tokens
            typed = [sum(map(str(message.get("content")).count, self._spellings)) for message in chat]
        if len(positions) != layout.stops + sum(typed):
            return {}
        return {n: None if end is None else positions[end + sum(typed[: n + 1])] for n, end in layout.ends.items()}

    def _read(self, chat: list[Message], options: Options) -> Layout:
        marked = [_marked(number, message) for number, message in enumerate(chat)]
        try:
            text = self._render([message for message, _ in marked], options)
        except TemplateRefusedError:  # it reads the text itself, so markers show nothing
            return Layout({}, -1, None)
        found = {it[0]: it for it in reversed(list(_MARKER.finditer(text)))}
        spans = [[found[marker].span() for marker in markers if marker in found] for _, markers in marked]
        ids, lost = self._vocabulary.encode(text), _lost(chat, marked, found) or _lost_tools(options, text)
        ends: dict[int, int | None] = {}
        stops_before = read_to = 0
        for number, message in enumerate(chat):
            is_continued = number + 1 < len(chat) and chat[number + 1]["role"] == "assistant"
            if message["role"] != "assistant" or is_continued or not spans[number]:
                continue
            if (after := max(spans[number])[1]) < read_to:  # the template reorders turns
                return Layout({}, -1, lost)
            stops_before += self._count_stops(self._vocabulary.encode(text[read_to:after]))
            read_to, following = after, _MARKER.search(text, after)
            if following and following[0] in marked[number][1]:  # a call's name, repeated where its result opens
                following = _MARKER.search(text, following.end())
            gap = self._vocabulary.encode(text[after : following.start() if following else None])
            if self._count_stops(gap):
                ends[number] = stops_before
            elif not self._has_own_closer(gap, ids[:2]):
                ends[number] = None
        return Layout(ends, self._count_stops(ids), lost)

    def _count_stops(self, ids: list[int]) -> int:
        return sum(token_id in self._stop_ids for token_id in ids)

    def _has_own_closer(self, gap: list[int], openers: list[int]) -> bool:
        """Some templates, such as gpt-oss's, close earlier turns by design with a token that is no stop token."""
        special = next((it for it in gap if it in self._vocabulary.special_ids), None)
        return special is not None and special not in openers


def _form(message: Message) -> Hashable:
    """All that a template is likely to tell apart, short of the words."""
    content = message.get("content")
    if len(message) == 2 and type(content) is str:
        return message["role"], bool(content), "</think>" in content
    return hash(repr([(key, key == "role" and value, _outline(value)) for key, value in message.items()]))


def _outline(value: Any) -> Any:
    if isinstance(value, list):
        return [(it.get("type"), bool(it.get("text"))) if isinstance(it, dict) else type(it) for it in value]
    return type(value), bool(value), isinstance(value, str) and "</think>" in value


def _marked(number: int, message: Message) -> tuple[Message, list[str]]:
    """The message with markers in place of its texts, and those markers."""
    markers: list[str] = []

    def marker(kind: str) -> str:
        markers.append(f"zq{number}{kind}{len(markers)}qz")
        return markers[-1]

    def call(given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("function"), dict):
            return given | {"function": given["function"] | {"name": marker("call")}}
        return given | {"name": marker("call")} if isinstance(given, dict) else given

    def part(given: Any) -> Any:
        return given | {"text": marker("text")} if isinstance(given, dict) and given.get("text") else given

    copy: Any = dict(message)
    copy |= {name: marker("thought") for name in _REASONING_FIELDS if copy.get(name)}
    if isinstance(content := copy.get("content"), list):
        copy["content"] = list(map(part, content))
    elif content and isinstance(content, str):
        has_thought = copy["role"] == "assistant" and "</think>" in content
        copy["content"] = (f"<think>\n{marker('thought')}\n</think>\n\n" if has_thought else "") + marker("text")
    if isinstance(copy.get("tool_calls"), list):
        copy["tool_calls"] = list(map(call, copy["tool_calls"]))
    if copy.get("function_call"):
        copy["function_call"] = call(copy["function_call"])
    return copy, markers


def _lost(chat: list[Message], marked: list[tuple[Message, list[str]]], found: Collection[str]) -> str | None:
    for number, (message, markers) in enumerate(marked):
        for marker in (it for it in markers if it not in found):
            if "thought" not in marker:
                what = "a tool call" if "call" in marker else "the text"
                return f"{what} of message {number + 1}, whose role is {quote(message['role'])}"
            if number == len(chat) - 1:  # earlier reasoning is dropped by design, as it is in use
                return "the last reply's reasoning"
    return None


def _lost_tools(options: Options, text: str) -> str | None:
    tools = options.get("tools")
    tool = tools[0] if isinstance(tools, list) and tools else None
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    # A template may escape a name that is not ASCII.
    return "its list of tools" if isinstance(name, str) and name.isascii() and name not in text else None
