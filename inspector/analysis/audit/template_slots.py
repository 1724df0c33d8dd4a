"""The text that a chat template writes around the messages of a chat."""

from collections.abc import Collection
from dataclasses import dataclass
from os.path import commonprefix

from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.tokenizing.vocabulary import Vocabulary

_SYSTEM, _FIRST, _REPLY, _SECOND = "Sys0tem", "Fir1st", "Rep2ly", "Sec3ond"
_THINK = "<think>"


@dataclass(frozen=True, kw_only=True)
class TemplateSlots:
    """The defaults describe no template at all."""

    opening: str = ""
    """Before the first question, with any default system prompt."""
    around_system: tuple[str, str] = ("", "")
    """In place of `opening`, when there is a system prompt."""
    before_reply: str = ""
    """From a question to its reply, short of any reasoning."""
    cue: str = ""
    """What follows the last question of a prompt."""
    after_last_reply: str = ""
    between_turns: str = ""
    """From a reply to the next question."""
    has_reasoning: bool = False

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "TemplateSlots":
        if not vocabulary.tokenizer.chat_template:
            return cls()
        template = ChatTemplate.of(vocabulary.tokenizer, {"add_generation_prompt": False})
        prompting = ChatTemplate.of(vocabulary.tokenizer, {"add_generation_prompt": True})
        roles = ("system", "user", "assistant", "user")
        system, *chat = (
            {"role": role, "content": text}
            for role, text in zip(roles, (_SYSTEM, _FIRST, _REPLY, _SECOND), strict=True)
        )
        opening, before_last, after_last = _around(template.render(chat[:2]), _FIRST, _REPLY)
        _, before_earlier, between, cue = _around(prompting.render(chat), _FIRST, _REPLY, _SECOND)
        try:
            before_system, after_system, _ = _around(prompting.render([system, chat[0]]), _SYSTEM, _FIRST)
        except TemplateRefusedError:  # such models take it at the head of the first question
            before_system, after_system = opening, "\n\n"
        return cls(
            opening=opening,
            around_system=(before_system, after_system),
            before_reply=commonprefix([before_last, before_earlier]).partition(_THINK)[0],  # noqa: RUF071 (texts)
            cue=cue,
            after_last_reply=after_last,
            between_turns=between,
            has_reasoning=_THINK in before_last + cue,
        )


def _around(text: str, *contents: str) -> list[str]:
    pieces = []
    for content in contents:
        piece, found, text = text.partition(content)
        if not found:
            raise TemplateRefusedError("The chat template leaves out a message of a plain chat, or reorders them.")
        pieces.append(piece)
    return [*pieces, text]


def closes_earlier_turns_apart(slots: TemplateSlots, vocabulary: Vocabulary, stop_ids: Collection[int]) -> bool:
    """Like gpt-oss, whose stop token gives way to another special token once a reply is history."""
    between, last = vocabulary.encode(slots.between_turns), vocabulary.encode(slots.after_last_reply)
    has_own_closer = bool(between) and vocabulary.token(between[0]).special
    return has_own_closer and any(it in stop_ids for it in last) and not any(it in stop_ids for it in between)
