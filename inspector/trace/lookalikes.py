"""Text that looks like a stop token and is not one."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from inspector.trace.model_info import WELL_KNOWN_STOPS
from inspector.trace.structures import code_fences
from inspector.trace.tokens import Token, token_texts

# Bars and underscores are what look-alikes get wrong.
_VARIANTS = {"|": "[|｜]", "｜": "[|｜]", "_": "[_▁ ]", "▁": "[_▁ ]"}
STOP_LOOKALIKE = re.compile(
    "|".join("".join(_VARIANTS.get(letter, re.escape(letter)) for letter in stop) for stop in WELL_KNOWN_STOPS)
)
_QUOTED_OR_MID_SENTENCE = re.compile(r"[ `'\"“(]\0(?:[`'\"”),.]| [a-z])")


class Spelled(NamedTuple):
    text: str
    start: int
    """The index of its first token."""
    pieces: int


def lookalike_of(text: str, spellings: Iterable[str]) -> str | None:
    """The spelling that differs from the text only in character width, case, spaces or underscores."""
    wanted = _folded(text)
    return next((it for it in spellings if it != text and wanted and _folded(it) == wanted), None)


def is_mention(text: str, spelling: str) -> bool:
    """Whether the text speaks of this token, in quotes or within a sentence."""
    return bool(_QUOTED_OR_MID_SENTENCE.search(text.replace(spelling, "\0", 1)))


def is_ordinary_text(text: str, found: re.Match[str]) -> bool:
    """Whether this spelling is code, HTML or a mention, and so no marker that the model meant."""
    is_code = any(fence.start < found.start() < (fence.end or len(text)) for fence in code_fences(text))
    return is_code or _closes_html(text, found[0]) or is_mention(text, found[0])


def _closes_html(text: str, spelling: str) -> bool:
    return spelling == "</s>" and "<s>" in text


def _folded(text: str) -> str:
    return re.sub(r"[\s_▁]", "", unicodedata.normalize("NFKC", text).casefold())


def spelled_as_text(tokens: Sequence[Token]) -> Spelled | None:
    """The first stop token's spelling, or look-alike, that is made of several ordinary tokens."""
    texts = token_texts(tokens)
    ends, text = list(accumulate(map(len, texts))), "".join(texts)
    for match in STOP_LOOKALIKE.finditer(text):
        first, last = bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1)
        if last > first and not _closes_html(text, match[0]):
            return Spelled(match[0], first, last - first + 1)
    return None
