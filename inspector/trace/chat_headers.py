"""The header with which a chat template opens a user's turn, as the prompt itself shows it."""

import re
from itertools import accumulate
from typing import NamedTuple

from inspector.trace.tokens import Token
from inspector.trace.trace import Trace

_LONGEST_HEADER = 24
_NAMES_THE_USER = re.compile(rb"user|human|\[INST\]", re.IGNORECASE)


class UserHeader(NamedTuple):
    text: str
    specials: tuple[Token, ...]
    cue: str
    """What the template wrote after the user's message."""


def last_message(trace: Trace, role: str) -> str:
    """The text of the last message from this role, whether it is a string or a list of parts."""
    content = next((it.get("content") for it in reversed(trace.prompt.messages or ()) if it.get("role") == role), "")
    if isinstance(content, list | tuple):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def user_header(trace: Trace) -> UserHeader | None:
    """The shortest text before the user's message that starts with a special token and names the role."""
    tokens, message = trace.prompt.tokens, last_message(trace, "user").strip().encode()
    data = b"".join(token.bytes for token in tokens)
    # Special tokens are blanked, so that a short message is not found inside one's spelling.
    plain = b"".join(bytes(len(token.bytes)) if token.special else token.bytes for token in tokens)
    if not message or (end := plain.rfind(message)) < 0:
        return None
    cue, starts = data[end + len(message) :], accumulate((len(token.bytes) for token in tokens), initial=0)
    specials: list[Token] = []
    before = [(start, token) for start, token in zip(starts, tokens, strict=False) if start < end]
    for start, token in reversed(before[-_LONGEST_HEADER:]):
        if token.special:
            specials.insert(0, token)
            if _NAMES_THE_USER.search(header := data[start:end].strip()) and header not in cue:
                return UserHeader(header.decode(errors="replace"), tuple(specials), cue.decode(errors="replace"))
    return None
