"""Sample turns rendered through a chat template, to show what it writes around a reply and a tool call."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspector.trace.request import Message

Render = Callable[[list[list[Message]], Mapping[str, Any]], list[str]]
"""Takes several chats, and the template's options for all of them."""

QUESTION, THOUGHT, ANSWER, NEXT = "ProbeQuestion", "ProbeThought", "ProbeAnswer", "ProbeNext"
FIRST_PART = "ProbeFirstPart"

_TOOL = "brave_search"  # one of Llama 3's built-in tools
_CALL_ID = "call12345"  # Mistral's template insists on nine characters
_PARAMETERS = {"type": "object", "properties": {"query": {"type": "string", "description": "Words"}}, "required": []}
_TOOLS = [{"type": "function", "function": {"name": _TOOL, "description": "Searches", "parameters": _PARAMETERS}}]
_REASONING = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), THOUGHT)


class _Form(NamedTuple):
    """What a template needs before it will write a reply."""

    parts: bool = False
    tools: bool = False
    empty_reasoning: bool = False


_FORMS = (_Form(), _Form(parts=True), _Form(tools=True), _Form(empty_reasoning=True))


@dataclass(frozen=True)
class Turn:
    """One of the model's turns. A text is empty if the template refuses that chat."""

    last: str
    """The chat that ends with it."""
    earlier: str
    """The chat in which a question or a tool's result follows it."""
    in_parts: list[str]
    """Chats that end with such a turn in several parts: reasoning first, two pieces of text, or two calls."""


@dataclass(frozen=True)
class Probes:
    prompt: str
    """The question, ready for the model to answer."""
    has_cue: bool
    """Whether `add_generation_prompt` adds anything to the question."""
    reply: Turn
    calls: list[Turn]


def render_probes(render: Render, refusal: type[Exception], takes_parts: bool = True) -> Probes:
    """`render` raises `refusal` for a chat that the template does not take. It is passed on if no reply renders.

    Without `takes_parts`, content is only ever a string.
    """
    forms = [form for form in _FORMS if takes_parts or not form.parts]
    probers = [_Prober(render, refusal, form, takes_parts) for form in forms]
    prober = next(filter(_Prober.writes_reply, probers), None)
    if prober is None:
        prober = probers[0]
        render([prober.exchange()], {})
    question = [[prober.message("user", QUESTION)]]
    [prompt], [bare] = prober.texts(question, {"add_generation_prompt": True}), prober.texts(question, {})
    calls = [prober.call({"tools": _TOOLS}), prober.call({"builtin_tools": [_TOOL]})]
    return Probes(prompt, prompt != bare, prober.reply(), calls)


class _Prober:
    def __init__(self, render: Render, refusal: type[Exception], form: _Form, takes_parts: bool) -> None:
        self._render, self._refusal, self._form, self._takes_parts = render, refusal, form, takes_parts

    def writes_reply(self) -> bool:
        return ANSWER in self.texts([self.exchange()], {})[0]

    def message(self, role: str, text: str, **fields: Any) -> Message:
        if self._form.empty_reasoning and role == "assistant":
            fields |= dict.fromkeys(_REASONING, "")
        return {"role": role, "content": [_text_part(text)] if self._form.parts else text, **fields}

    def texts(self, chats: list[list[Message]], options: Mapping[str, Any]) -> list[str]:
        """In one batch, unless the template refuses some of them."""
        with suppress(self._refusal):
            return self._render(chats, {"tools": _TOOLS, **options} if self._form.tools else options)
        return [self.texts([chat], options)[0] for chat in chats] if len(chats) > 1 else [""]

    def reply(self) -> Turn:
        question, reply = self.exchange()
        thinking = {"type": "thinking", "thinking": THOUGHT}
        in_parts = [reply | _REASONING]
        if self._takes_parts:
            in_parts += [reply | {"content": [it, _text_part(ANSWER)]} for it in (thinking, _text_part(FIRST_PART))]
        chats = [[question, reply], [question, reply, self.message("user", NEXT)]]
        last, earlier, *others = self.texts(chats + [[question, it] for it in in_parts], {})
        return Turn(last, earlier, others)

    def call(self, options: Mapping[str, Any]) -> Turn:
        turn = self._call(options, dict)
        return turn if ANSWER in turn.last + turn.earlier else self._call(options, json.dumps)

    def _call(self, options: Mapping[str, Any], as_arguments: Callable[[dict[str, str]], object]) -> Turn:
        def calling(text: str, *queries: str) -> Message:
            functions = [{"name": _TOOL, "arguments": as_arguments({"query": query})} for query in queries]
            calls = [{"id": _CALL_ID, "type": "function", "function": function} for function in functions]
            return self.message("assistant", text, tool_calls=calls)

        question, call = self.message("user", QUESTION), calling("", ANSWER)
        result = self.message("tool", NEXT, name=_TOOL, tool_call_id=_CALL_ID)
        in_parts = [call | _REASONING, calling(FIRST_PART, ANSWER), calling("", FIRST_PART, ANSWER)]
        chats = [[question, call], [question, call, result], *([question, it] for it in in_parts)]
        last, earlier, *others = self.texts(chats, options)
        return Turn(last, earlier, others)

    def exchange(self) -> list[Message]:
        return [self.message("user", QUESTION), self.message("assistant", ANSWER)]


def _text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
