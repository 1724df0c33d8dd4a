"""A stop sequence, or a well-known stop token's spelling, as one tokenizer sees it."""

from dataclasses import dataclass

from inspector.common.wording import count, listed, quote
from inspector.tokenizing.encoded_text import Encoding
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.stream import Stream
from inspector.trace.tokens import Token

_ROLES = ("eos", "bos", "unk", "pad", "sep", "cls", "mask")


@dataclass(frozen=True)
class StopFacts:
    alone: tuple[Token, ...]
    in_context: tuple[Token, ...]
    """The tokens that hold it: at its first place in the text, or else after a word."""
    overshooting: tuple[Token, ...]
    """The vocabulary tokens that can complete it and then go on, those that hold all of it first."""
    producible: bool
    missing: tuple[str, ...]
    """Its characters that no tokens can write."""
    special: Token | None

    @property
    def remark(self) -> str:
        if not self.producible:
            cause = f": the vocabulary has no {listed(map(quote, self.missing), 'or')}" if self.missing else ""
            return f"It can never fire{cause}."
        if self.special:
            return f"It spells the special token {self.special.token_id}, which vLLM and llama.cpp hide from matching."
        if [token.token_id for token in self.alone] != [token.token_id for token in self.in_context]:
            return "Its ids differ in context, so match it as text and not by id."
        return "It can fire."


def stop_facts(encoding: Encoding, sequence: str) -> StopFacts:
    vocabulary, needle = encoding.vocabulary, sequence.encode()
    alone = vocabulary.tokens(vocabulary.encode(sequence))
    after_word = Encoding(vocabulary, "word" + sequence).searchable
    overshooting = _overshooting(vocabulary, needle)
    pieces = {token.bytes for token in vocabulary.all_tokens if token.token_id != encoding.unknown_id}
    producible = _can_write(pieces, needle)
    return StopFacts(
        alone=alone,
        in_context=_holding(encoding.searchable, needle) or _holding(after_word, needle),
        overshooting=overshooting if producible else (),
        producible=producible,
        missing=()
        if producible
        else tuple(it for it in dict.fromkeys(sequence) if not _can_write(pieces, it.encode())),
        special=next((token for token in alone if token.special and token.bytes.strip() in needle), None),
    )


def spelling_status(vocabulary: Vocabulary, spelling: str) -> str:
    pieces = vocabulary.encode(spelling)
    if (token_id := vocabulary.id_of(spelling)) is not None and token_id in pieces:
        return f"one token, id {token_id}"
    return f"text in {count(len(pieces), 'piece')}"


def special_tokens(vocabulary: Vocabulary) -> list[tuple[Token, list[str]]]:
    """Each special token with its roles, those that have one first."""
    role_ids = {role: getattr(vocabulary.tokenizer, f"{role}_token_id") for role in _ROLES}
    roles = {n: [role for role, token_id in role_ids.items() if token_id == n] for n in sorted(vocabulary.special_ids)}
    return sorted(((vocabulary.opening_token(n), names) for n, names in roles.items()), key=lambda pair: not pair[1])


def _holding(stream: Stream, needle: bytes) -> tuple[Token, ...]:
    start = next(stream.full.matches(needle, 0, from_prompt=False), None)
    if start is None:
        return ()
    return tuple(
        stream.tokens[stream.full.step_reaching(start + 1) : stream.full.step_reaching(start + len(needle)) + 1]
    )


def _overshooting(vocabulary: Vocabulary, needle: bytes) -> tuple[Token, ...]:
    tails = tuple(needle[n:] for n in range(1, len(needle)))
    whole, partial = [], []
    for token in (token for token in vocabulary.all_tokens if needle[-1] in token.bytes[:-1] and not token.special):
        if needle in token.bytes[:-1]:
            whole.append(token)
        elif token.bytes[:-1].startswith(tails):
            partial.append(token)
    return (*whole, *partial)


def _can_write(pieces: set[bytes], needle: bytes) -> bool:
    """Whether some run of tokens contains these bytes. It may begin and end inside a token."""
    longest = max(map(len, pieces))
    joined = b"\xff".join([b"", *pieces, b""])  # a byte that valid UTF-8 never has
    if needle in joined:
        return True
    reached = {0} | {n for n in range(1, min(longest, len(needle))) if needle[:n] + b"\xff" in joined}
    for start in range(len(needle)):
        if start in reached:
            if len(needle) - start <= longest and b"\xff" + needle[start:] in joined:
                return True
            reached |= {
                end for end in range(start + 1, min(start + longest, len(needle)) + 1) if needle[start:end] in pieces
            }
    return False
