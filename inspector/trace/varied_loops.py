"""Loops that count or reword, and so never repeat exactly. An honest list brings a new word or value each time."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

_SENTENCE_END = re.compile(r"[\n.!?。！？](?:(?<=\n)\s*|(?<=[^\W\d_]{2}[.!?]) +|(?<=[。！？]))")
_LIST_MARKER = re.compile(r"\s*(?:\d{1,9}|[A-Za-z])[.):]\s+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")  # Chinese and Japanese have no spaces, so a character is a word
_NUMBER = re.compile(r"\d{1,9}")
_DATA = re.compile(r"[|=\t{}]")
_SENTENCES_READ = 64
_LONGEST_CYCLE = 4
_FEWEST_REPEATS = 4
_FEWEST_WORDS = 3


class VariedLoop(NamedTuple):
    start: int
    """As a character of the text."""
    rounds: int


class _Sentence(NamedTuple):
    start: int
    words: tuple[str, ...]
    numbers: tuple[int, ...]
    is_item: bool
    is_data: bool


def varied_loop(text: str) -> VariedLoop | None:
    """The run of sentences at the end of the text in which each only echoes one just before it."""
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(text))][-_SENTENCES_READ:]
    if len(starts) <= _FEWEST_REPEATS + 1:
        return None
    backwards = filter(None, (_sentence(text, start, end) for end, start in pairwise(reversed(starts))))
    latest = list(islice(backwards, _LONGEST_CYCLE + 1))
    if not any(_echoes(latest[0], earlier) for earlier in latest[1:]):  # as in most texts, whose rest is then not read
        return None
    sentences = [*latest, *backwards][::-1]
    seen: set[str] = set()
    distances: list[int] = []
    for index, sentence in enumerate(sentences):
        back = range(1, min(index, _LONGEST_CYCLE) + 1) if seen.issuperset(sentence.words) else ()
        distance = next((n for n in back if _echoes(sentence, sentences[index - n])), 0)
        distances = [*distances, distance] if distance else []
        seen.update(sentence.words)
    cycle = max(distances, default=1)
    if len(distances) < max(_FEWEST_REPEATS, 3 * cycle):
        return None
    run = sentences[-len(distances) - distances[0] :]
    says_something = any(len(it.words) >= _FEWEST_WORDS for it in run)
    is_one_item = cycle == 1 and all(it.is_item and it.words for it in run)  # not so an answer key: yes, no, yes
    return VariedLoop(run[0].start, len(run) // cycle) if says_something or is_one_item else None


def _sentence(text: str, start: int, end: int) -> _Sentence | None:
    marker = _LIST_MARKER.match(text, start, end)
    if not (body := text[marker.end() if marker else start : end]).strip():
        return None
    words, numbers = tuple(_WORD.findall(body.lower())), tuple(map(int, _NUMBER.findall(body)))
    return _Sentence(start, words, numbers, bool(marker), bool(_DATA.search(body)))


def _echoes(sentence: _Sentence, earlier: _Sentence) -> bool:
    if sentence.words == earlier.words and len(sentence.numbers) == len(earlier.numbers):
        changes = [new - old for new, old in zip(sentence.numbers, earlier.numbers, strict=True) if new != old]
        return not changes or (changes == [1] and len(sentence.words) >= _FEWEST_WORDS)
    if sentence.is_data or sentence.numbers != earlier.numbers:
        return False
    own, other = set(sentence.words), set(earlier.words)
    return len(own & other) >= _FEWEST_WORDS and len(own ^ other) <= 2
