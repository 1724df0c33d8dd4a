"""The markers of a turn's parts, learned from a model's response template and by rendering its chat template."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any

from inspector.common.errors import InspectorError
from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.trace.part_markers import Markers, Part
from inspector.trace.request import Message

_QUESTION, _REASONING, _ANSWER, _TOOL, _VALUE = "QuestionQ", "ReasoningR", "AnswerA", "tool_t", "ValueV"
_LONGEST_MARKER = 100
_TAG = re.compile(r"(<[^<>\n]{1,60}>|\[/?[A-Z_]{3,60}\]|◁[^▷\n]{1,60}▷)")
_NOT_A_TAGS_NAME = re.compile(r"start|begin|end|[\W_]", re.IGNORECASE)
_OPTIONAL_SPACE = re.compile(r"\\[sn][*?]")
_LITERAL_PATTERN = re.compile(r"(?:[^\\.^$*+?{}\[\]|()]|\\\W)+")
_FIELD_PARTS: dict[str, Part] = {
    **dict.fromkeys(("thinking", "reasoning", "reasoning_content"), "reasoning"),
    "content": "answer",
    "tool_calls": "tool_call",
}
_PARAMETERS = {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}}, "required": ["key"]}
_TOOLS = [{"type": "function", "function": {"name": _TOOL, "description": "A tool", "parameters": _PARAMETERS}}]


def learn_markers(tokenizer: Any) -> tuple[Markers, ...]:
    """Of two with the same opener, the later is used. A template that cannot be rendered teaches nothing."""
    found: list[Markers] = []
    if tokenizer.chat_template:
        with suppress(InspectorError):
            found += _from_chat_template(tokenizer)
    found += _from_response_template(getattr(tokenizer, "response_template", None))
    usable = (it for it in found if it.opener and max(len(it.opener), len(it.closer)) <= _LONGEST_MARKER)
    return tuple({it.opener: it for it in usable}.values())


def _from_response_template(template: object) -> Iterator[Markers]:
    """The delimiters that transformers' `parse_response` goes by, where they are plain text."""
    fields = template.get("fields") if isinstance(template, Mapping) else None
    for name, part in _FIELD_PARTS.items():
        field = fields.get(name) if isinstance(fields, Mapping) else None
        if isinstance(field, Mapping) and (closers := _delimiters(field, "close")):
            yield from (Markers(part, opener, closers[0]) for opener in _delimiters(field, "open"))


def _delimiters(field: Mapping[str, Any], side: str) -> list[str]:
    """A model's regular expression is never run, since nothing would bound its time."""
    if isinstance(pattern := field.get(f"{side}_pattern"), str):
        pattern = _OPTIONAL_SPACE.sub("", pattern)
        return [re.sub(r"\\(\W)", r"\1", pattern)] if _LITERAL_PATTERN.fullmatch(pattern) else []
    given = field.get(side)
    return [it.strip() for it in (given if isinstance(given, list) else [given]) if isinstance(it, str)]


def _from_chat_template(tokenizer: Any) -> Iterator[Markers]:
    def after_question(*replies: Message, **options: Any) -> str:
        """The first of these forms of a reply that the template takes."""
        for chat in [[reply] for reply in replies] or [[]]:
            with suppress(TemplateRefusedError):
                template = ChatTemplate.of(tokenizer, {"add_generation_prompt": not chat} | options)
                return template.render([{"role": "user", "content": _QUESTION}, *chat]).rpartition(_QUESTION)[2]
        return ""

    cue = after_question()
    thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _REASONING)
    reply = after_question({"role": "assistant", "content": _ANSWER, **thoughts}, enable_thinking=True)
    reasoning = list(_reasoning_markers(cue, reply))
    yield from reasoning
    called = after_question(_call({"key": _VALUE}), _call(f'{{"key": "{_VALUE}"}}'), tools=_TOOLS)
    if _TOOL in called and _VALUE in called:
        # Whatever also comes before an answer, such as the role or empty reasoning, does not open a call.
        framing = {*_TAG.findall(cue + reply), *(tag for it in reasoning for tag in _TAG.findall(it.opener))}
        yield from _call_markers(_past(cue, called), framing)


def _call(arguments: object) -> Message:
    call = {"type": "function", "id": "abcdefghi", "function": {"name": _TOOL, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _reasoning_markers(cue: str, reply: str) -> Iterator[Markers]:
    before, _, after = reply.partition(_REASONING)
    between, has_answer, _ = after.partition(_ANSWER)
    if not has_answer or not between.strip():
        return
    # Where the cue itself opens the reasoning, the opener is its last tag.
    opener = _past(cue, before).strip() or "".join(_TAG.split(before)[-2:]).strip()
    closer = tag[0] if (tag := _TAG.search(between)) else between.strip()
    # With no opener of its own, the last tag is only the role, which an answer follows too.
    if _past(cue, before).strip() or _name(opener).startswith(_name(closer)):
        yield Markers("reasoning", opener, closer)
        if answer_opener := between.partition(closer)[2].strip():
            yield Markers("answer", answer_opener, _closer_of(answer_opener, _TAG.findall(after)))


def _call_markers(called: str, framing: set[str]) -> Iterator[Markers]:
    before, after = called.partition(_TOOL)[0], called.rpartition(_VALUE)[2]
    if tags := [tag for tag in _TAG.findall(before) if tag not in framing]:
        yield Markers("tool_call", tags[0], _closer_of(tags[0], _TAG.findall(after)))
    elif element := re.search(r'(<\w+) name="$', before):  # the name is inside the opening tag
        yield Markers("tool_call", element[0], _closer_of(element[1], _TAG.findall(after)))


def _closer_of(opener: str, tags: Iterable[str]) -> str:
    return next((tag for tag in tags if tag != opener and _name(tag) == _name(opener)), "")


def _name(tag: str) -> str:
    """What an opening tag and its closing tag have in common."""
    return _NOT_A_TAGS_NAME.sub("", tag)


def _past(cue: str, text: str) -> str:
    """The text after what it shares with the generation prompt, never from the middle of a tag."""
    if text.startswith(cue):
        return text[len(cue) :]
    pairs = zip(_TAG.split(cue), _TAG.split(text), strict=False)
    return text[sum(len(piece) for piece, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]
