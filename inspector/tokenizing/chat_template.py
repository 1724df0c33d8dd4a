"""Rendering a chat template as transformers does, within bounds. Every rendering goes through here."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspector.common.errors import InspectorError, gist
from inspector.tokenizing.template_process import StoppedError, template_process
from inspector.trace.request import Message
from inspector.trace.settings import LONGEST_PROMPT

LONGEST_TEMPLATE = 1_000_000
_LARGEST_INPUT = 32 * 2**20
_REQUEST_BYTES = 2**20
_MOST_ADDED = 50_000  # characters, on average, to each chat of a batch

# `apply_chat_template` keeps these for its tokenizer, so a template never sees them.
_TOKENIZER_OPTIONS = {
    *("tokenize", "padding", "truncation", "max_length", "tokenizer_kwargs", "sanitize_control_tokens"),
    *("return_tensors", "return_dict", "return_assistant_tokens_mask"),
}

Chat = Sequence[Message]
Options = Mapping[str, Any]


class TemplateRefusedError(InspectorError):
    """The template does not take this chat. It may take others."""


class TemplateLimitError(InspectorError):
    """The template passed a bound on time or size. Trying it again would cost as much again."""


class _Rendered(NamedTuple):
    text: str
    generation_spans: list[tuple[int, int]]


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    variables: Options
    """Special tokens, tools, `add_generation_prompt` and whatever else the template is given."""
    title: str = "The chat template"

    @classmethod
    def of(cls, tokenizer: Any, options: Options | None = None, title: str = "The chat template") -> "ChatTemplate":
        """What `tokenizer.apply_chat_template(chat, **options)` would render."""
        given = {name: value for name, value in (options or {}).items() if name not in _TOKENIZER_OPTIONS}
        if given.get("continue_final_message") and given.get("add_generation_prompt"):
            raise TemplateRefusedError("continue_final_message and add_generation_prompt cannot both be set.")
        try:
            source = tokenizer.get_chat_template(given.pop("chat_template", None), given.get("tools"))
        except (ValueError, TypeError) as error:
            raise TemplateRefusedError(f"{title} cannot be chosen: {gist(error)}") from error
        return cls(source, tokenizer.special_tokens_map | given, title)

    def render(self, chat: Chat) -> str:
        return self.render_many([chat])[0]

    def render_many(self, chats: Iterable[Chat]) -> list[str]:
        """Faster than one at a time. The first chat that fails raises."""
        return [text for text, _ in self._run(chats)]

    def assistant_mask(self, chat: Chat, tokenizer: Any) -> list[int]:
        """For each token of the rendered chat, 1 if it overlaps a `{% generation %}` block."""
        [(text, spans)] = self._run([chat], return_assistant_tokens_mask=True)
        if not tokenizer.is_fast:
            raise TemplateRefusedError("An assistant mask needs a tokenizer that gives its tokens' offsets.")
        mask, ahead = [], spans[::-1]
        for start, end in tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]:
            while ahead and start >= ahead[-1][1]:
                ahead.pop()
            mask.append(int(bool(ahead) and end > ahead[-1][0]))
        return mask

    def _run(self, chats: Iterable[Chat], **extra: bool) -> list[_Rendered]:
        if not isinstance(self.source, str):
            raise TemplateRefusedError(f"{self.title} must be text, not {type(self.source).__name__}.")
        if (length := len(self.source)) > LONGEST_TEMPLATE:
            raise TemplateLimitError(f"{self.title} has {length:,} characters; the limit is {LONGEST_TEMPLATE:,}.")
        options = _packed({**self.variables, **extra, "chat_template": self.source})
        rendered: list[_Rendered] = []
        for request in _requests(chats):
            try:
                rendered += self._ask(request, options)
            except StoppedError as error:
                raise TemplateLimitError(f"{self.title} {error}.") from None
        return rendered

    def _ask(self, chats: list[bytes], options: bytes) -> list[_Rendered]:
        rendered: list[_Rendered] = []
        # Each text is bounded, but a thousand of the longest would not be. Escaping can write a byte as six.
        room = LONGEST_PROMPT + sum(_MOST_ADDED + 6 * len(chat) for chat in chats)
        with template_process() as process:
            process.send(chats, options)
            while len(rendered) < len(chats):
                kind, content = process.receive()
                if kind != "texts":
                    break
                rendered += map(_Rendered._make, content)
                if (room := room - sum(len(text) for text, _ in content)) < 0:
                    raise StoppedError(f"adds more than its limit of {_MOST_ADDED:,} characters to each of many chats")
        if kind == "too long":
            raise InspectorError(f"{self.title} wrote {content:,} characters; the limit is {LONGEST_PROMPT:,}.")
        if kind == "refused":
            raise TemplateRefusedError(f"{self.title} refused this chat: {gist(content)}")
        return rendered


def _requests(chats: Iterable[Chat]) -> Iterator[list[bytes]]:
    """Groups that are small enough not to count against the template's memory."""
    group, size = [], 0
    for chat in map(_packed, chats):
        group.append(chat)
        if (size := size + len(chat)) > _REQUEST_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _packed(value: object) -> bytes:
    try:
        data = pickle.dumps(value)
    except RecursionError:
        raise TemplateRefusedError("The chat is nested too deeply for a template.") from None
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TemplateRefusedError(f"The chat is not plain data: {gist(error)}") from error
    if len(data) > _LARGEST_INPUT:
        raise TemplateRefusedError(f"The chat is larger than {_LARGEST_INPUT // 2**20} MiB, the limit for a template.")
    return data
