"""Tokens as bytes, and bytes as text. A token may hold part of a character, so bytes come first."""

import builtins
import codecs
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from inspector.common.wording import one_line, quote

REPLACEMENT = "\ufffd"
UNNAMED_EOS_ID = -1
"""The stop token of a server that does not say which it is."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    token_id: int
    bytes: builtins.bytes
    special: bool = False
    fallback: bool = False
    """A SentencePiece `<0xNN>` token. One broken character spoils a whole run of these."""
    inferred: bool = False
    """A server left this step out. It is inferred from the text, the token count or the finish reason."""

    @property
    def spelling(self) -> str:
        """The token by itself, with parts of characters written as `\\xNN`."""
        if self.bytes:
            return self.bytes.decode(errors="backslashreplace")
        return "<EOS>" if self.token_id == UNNAMED_EOS_ID else f"<id {shown_id(self.token_id)}>"

    @property
    def label(self) -> str:
        """The token as it is named in a sentence."""
        return one_line(self.spelling) if self.special else quote(self.spelling)


def stand_in_id(identity: bytes) -> int:
    """For a token whose id a server does not give. Negative, so that it is never taken for a real one."""
    return UNNAMED_EOS_ID - 1 - int.from_bytes(hashlib.blake2b(identity, digest_size=6).digest())


def shown_id(token_id: int) -> str:
    return "unknown" if token_id < 0 else str(token_id)


def token_texts(tokens: Sequence[Token]) -> list[str]:
    """The characters that each token completes. Joined, they are the tokenizer's own decoding."""
    texts: list[str] = []
    for fallback, group in groupby(tokens, lambda token: token.fallback):
        pieces = [token.bytes for token in group]
        spoiled = fallback and not _is_text(b"".join(pieces))
        texts += [REPLACEMENT] * len(pieces) if spoiled else _completed_by(pieces)
    return texts


def ends_inside_character(data: bytes | bytearray) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-3:])
    return bool(decoder.getstate()[0])


def _completed_by(pieces: list[bytes]) -> list[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    # A character that the next token does not continue is broken, and belongs to the token that began it.
    following = [*pieces[1:], b" "]
    return [
        decoder.decode(piece, final=bool(after) and not 0x80 <= after[0] < 0xC0)
        for piece, after in zip(pieces, following, strict=True)
    ]


def _is_text(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
