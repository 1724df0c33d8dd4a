"""The same text and brakes under several tokenizers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, quote
from inspector.storage.model_files import Name, locate
from inspector.tokenizing.encoded_text import Encoding
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.matcher import Ending, Matcher
from inspector.trace.model_choice import short_name
from inspector.trace.request import StopSequences
from inspector.trace.settings import DEFAULT_MAX_TOKENS, Brakes, several
from inspector.trace.stop_rule import Reason

CAVEAT = "This is the same text re-encoded, not what another model would write."
_SENTENCE_END = r"[.!?](?=\s|$)|[。！？।]"


class Position(NamedTuple):
    """How far the delivered text gets."""

    unit: str
    words: str
    """They follow "reach" in a sentence."""


@dataclass(frozen=True)
class Cut:
    """Where brakes end one encoding."""

    name: str
    tokens: int
    unknown: int
    ending: Ending
    fits_whole: bool
    characters: int
    """How many characters of the original text are delivered."""
    lost: int
    """How many of those became the unknown token."""
    inside_character: bool
    encoding: Encoding = field(repr=False, compare=False)

    @property
    def place(self) -> str:
        return self.position.words

    @property
    def character(self) -> Position:
        return Position("character", f"character {self.characters:,} of {len(self.encoding.text):,}")

    @property
    def position(self) -> Position:
        text, done = self.encoding.text, self.encoding.text[: self.characters]
        if self.fits_whole:
            return Position("text", "the end of the text")
        if self.inside_character or _continues_letter(text, self.characters):
            return Position("character", f"the middle of character {self.characters + self.inside_character:,}")
        if not (words := done.split()):
            return Position("text", "no text at all")
        sentences = [
            end.end() for end in re.finditer(_SENTENCE_END, text[: self.characters + 1]) if end.end() <= len(done)
        ]
        if sentences and sentences[-1] == len(done.rstrip()):
            return Position("sentence", f"the end of sentence {len(sentences):,}")
        if len(words[-1]) > 12 or len(text.split(maxsplit=1)) == 1:  # not a script that spaces its words
            return self.character
        rest = "" if done[-1].isspace() else re.split(r"[\s,.;:!?]", text[len(done) : len(done) + 24])[0]
        return Position("word", f"{'the middle of ' if rest else ''}word {len(words):,} ({quote(words[-1] + rest)})")


def compare_tokenizers(
    text: str,
    tokenizers: Name | Iterable[Name | Vocabulary],
    *,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    stop: StopSequences = (),
) -> list[Cut]:
    """Where each tokenizer, given by name or folder, ends this text. No weights are downloaded."""
    brakes = Brakes(stop=several(stop), max_tokens=max_tokens)
    vocabularies = [it if isinstance(it, Vocabulary) else Vocabulary.load(locate(it)) for it in several(tokenizers)]
    if not vocabularies:
        raise InspectorError("Name at least one tokenizer.")
    return [cut_of(Encoding(vocabulary, text), brakes) for vocabulary in vocabularies]


def cut_of(encoding: Encoding, brakes: Brakes) -> Cut:
    """The stop token is each tokenizer's own EOS, should the text spell it."""
    stream, eos = encoding.searchable, encoding.vocabulary.tokenizer.eos_token_id
    matcher = Matcher(() if eos is None else (eos,), brakes.stop, brakes.max_tokens)
    hit, ending = matcher.first_hit(stream), matcher.ending(stream)
    characters = encoding.reach[ending.tokens - (ending.reason is Reason.STOP_TOKEN)]
    if hit and hit.reason is Reason.STOP_SEQUENCE:
        # Count back from the end of the token that the match starts in: decoding may add a space at its front.
        last = stream.full.step_reaching(hit.start + 1)
        removed = stream.full.up_to(stream.full.edges[last + 1])[hit.start :].decode(errors="ignore")
        characters = max(encoding.reach[last], encoding.reach[last + 1] - len(removed))
    by_limit = ending.reason is Reason.MAX_TOKENS
    return Cut(
        name=encoding.vocabulary.name,
        tokens=len(stream),
        unknown=encoding.unknown,
        ending=ending,
        fits_whole=hit is None or (by_limit and ending.tokens == len(stream)),
        characters=characters,
        lost=encoding.characters_lost(ending.tokens - (ending.reason is Reason.STOP_SEQUENCE)),
        inside_character=by_limit and stream.full.splits_character(ending.tokens - 1),
        encoding=encoding,
    )


def summary(cuts: Sequence[Cut]) -> str:
    """A tokenizer that drops text gets further for it, so it is not ranked with those that keep it."""
    faithful = [cut for cut in cuts if not cut.lost]
    sentences = [_reach_summary(faithful, is_everyone=len(faithful) == len(cuts))] if faithful else []
    for cut in (cut for cut in cuts if cut.lost):
        lost = f"{cut.lost:,} of the {count(cut.characters, 'character')} that it reaches"
        sentences.append(f"{short_name(cut.name)} turns {lost} into its unknown token.")
    return " ".join(sentences)


def _reach_summary(cuts: Sequence[Cut], is_everyone: bool) -> str:
    furthest, shortest = max(cuts, key=_progress), min(cuts, key=_progress)
    scope = " under every tokenizer" if len(cuts) > 1 else ""
    scope = scope if is_everyone else f" in {listed(short_name(cut.name) for cut in cuts)}"
    if all(cut.fits_whole for cut in cuts):
        return f"The text fits whole{scope}."
    subject = "These brakes let the text reach"
    if shortest.ending.reason is Reason.MAX_TOKENS and (
        furthest.fits_whole or furthest.ending.reason is Reason.MAX_TOKENS
    ):
        subject = count(shortest.ending.tokens, "token") + (" reaches" if shortest.ending.tokens == 1 else " reach")
    if _progress(furthest) == _progress(shortest):
        return f"{subject} {furthest.place}{scope}."
    ends = (furthest, shortest)
    is_one_unit = furthest.fits_whole or furthest.position.unit == shortest.position.unit
    best, worst = (f"{(it.position if is_one_unit else it.character).words} in {short_name(it.name)}" for it in ends)
    return f"{subject} {best}, but only {worst}."


def _progress(cut: Cut) -> tuple[bool, int]:
    return cut.fits_whole, cut.characters


def _continues_letter(text: str, position: int) -> bool:
    """Whether a cut here parts a letter from its accent or vowel sign, or breaks a joined emoji."""
    around = text[max(position - 1, 0) : position + 1]
    return position > 0 and len(around) == 2 and ("\u200d" in around or unicodedata.category(around[1])[0] == "M")
