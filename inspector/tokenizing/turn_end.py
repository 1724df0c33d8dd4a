"""Which token a chat template closes the model's turn with, found by rendering it and not by model name."""

import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.trace.model_info import WELL_KNOWN_STOPS
from inspector.trace.request import Message

if TYPE_CHECKING:  # a server's template needs no transformers
    from inspector.tokenizing.vocabulary import Vocabulary

Render = Callable[[list[Message]], str]

_MARKER = "STOPINSPECTORMARKER"
_CALL_ID = "call12345"  # Mistral's template insists on nine characters
_QUESTION: Message = {"role": "user", "content": "Question"}
_REPLY: Message = {"role": "assistant", "content": _MARKER}
_CALL: Message = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": _CALL_ID, "type": "function", "function": {"name": "f", "arguments": {"x": _MARKER}}}],
}
_RESULT: Message = {"role": "tool", "name": "f", "tool_call_id": _CALL_ID, "content": "Result"}


def turn_end_spellings(
    render: Render, specials: Collection[str], refusal: type[Exception] = TemplateRefusedError
) -> list[str]:
    """The token that ends a reply, then the one that ends a tool call if that is another.

    `render` raises `refusal` for a shape of chat that the template does not take. Any other failure is passed on.
    """
    pattern = "|".join(map(re.escape, sorted(filter(None, specials), key=len, reverse=True)))

    def after_marker(*turns: Message) -> list[str]:
        try:
            tail = render([_QUESTION, *turns]).rpartition(_MARKER)
        except refusal:
            return []
        return re.findall(pattern, tail[2]) if pattern and tail[1] else []

    reply_end = (after_marker(_REPLY) or after_marker(_REPLY, _QUESTION))[:1]
    # Special tokens may also close a call's arguments, so here the last one counts.
    call_tail = after_marker(_CALL) or after_marker(_CALL, _RESULT)[:1]
    return reply_end if set(reply_end) & set(call_tail) else reply_end + call_tail[-1:]


def turn_end_ids(vocabulary: "Vocabulary") -> tuple[int, ...]:
    tokenizer = vocabulary.tokenizer
    if not tokenizer.chat_template:
        return ()
    ids = {tokenizer.convert_ids_to_tokens(token_id): token_id for token_id in vocabulary.special_ids}
    ids |= {spelling: n for spelling in WELL_KNOWN_STOPS if (n := vocabulary.id_of(spelling)) is not None}
    title = f"The chat template of {vocabulary.name}"
    spellings = turn_end_spellings(lambda chat: ChatTemplate.of(tokenizer, title=title).render(chat), ids)
    return tuple(ids[spelling] for spelling in spellings)
