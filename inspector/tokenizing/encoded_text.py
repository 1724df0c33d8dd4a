"""One text under one tokenizer: a stream without scores, and where in the text each token lies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inspector.common.errors import InspectorError, check_text
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.settings import LONGEST_PROMPT
from inspector.trace.stream import Stream
from inspector.trace.tokens import token_texts


class Span(NamedTuple):
    """The fewest tokens that together cover some characters of the text."""

    tokens: range
    start: int
    end: int


class Encoding:
    def __init__(self, vocabulary: Vocabulary, text: str) -> None:
        check_text("The text", text, LONGEST_PROMPT)
        if not text:
            raise InspectorError("The text is empty.")
        self.vocabulary, self.text = vocabulary, text
        self.ids, offsets = vocabulary.encode_with_offsets(text)
        self.stream = Stream(vocabulary.tokens(self.ids))
        self.reach = _reach(offsets, len(text))
        """How many characters of the text the first `n` tokens hold in full, for each `n` from 0."""

    @cached_property
    def unknown_id(self) -> int | None:
        """GPT-2 names its EOS as its unknown token too, though it never needs one."""
        tokenizer = self.vocabulary.tokenizer
        return (
            None
            if tokenizer.unk_token_id in (tokenizer.eos_token_id, tokenizer.bos_token_id)
            else tokenizer.unk_token_id
        )

    @property
    def unknown(self) -> int:
        return 0 if self.unknown_id is None else self.ids.count(self.unknown_id)

    @cached_property
    def searchable(self) -> Stream:
        """The stream that stop sequences are matched in. No part of `<unk>` is text, so none of it can match."""
        if not self.unknown:
            return self.stream
        hidden = (
            replace(it, bytes=b"\xff", special=True) if it.token_id == self.unknown_id else it
            for it in self.stream.tokens
        )
        return Stream(hidden)

    def characters_lost(self, tokens: int) -> int:
        """How many characters of the text the unknown tokens among the first `tokens` stand for."""
        places = [n for n in range(tokens) if self.ids[n] == self.unknown_id] if self.unknown else []
        return sum(len(self.text[self.reach[n] : self.reach[n + 1]].strip()) for n in places)

    def spans(self, first: int = 0) -> Iterator[Span]:
        """From the token `first` onwards."""
        for index in range(first, len(self.ids)):
            if self.reach[index + 1] > self.reach[first] or index == len(self.ids) - 1:
                yield Span(range(first, index + 1), self.reach[first], self.reach[index + 1])
                first = index + 1

    def losses(self) -> Counter[tuple[str, str]]:
        """What encoding and then decoding changes: (written, decoded) pairs, with how often."""
        if self.stream.full.up_to(self.stream.full.edges[-1]) == self.text.encode():
            return Counter()
        if not self.ids:
            return Counter([(self.text, "")])
        texts = token_texts(self.stream.tokens)
        pairs = ((self.text[span.start : span.end], "".join(texts[n] for n in span.tokens)) for span in self.spans())
        return Counter(_trimmed(written, decoded) for written, decoded in pairs if written != decoded)


def _reach(offsets: list[tuple[int, int]], length: int) -> list[int]:
    if not offsets:
        return [0]
    starts, ends = np.fromiter(offsets, dtype=np.dtype((int, 2)), count=len(offsets)).T
    # Tokens that share a character share its offsets, and only the last of them completes it.
    complete = np.minimum(ends[:-1], starts[1:])
    return [0, *np.maximum.accumulate(complete).tolist(), length]


def _trimmed(written: str, decoded: str) -> tuple[str, str]:
    """Drop the word that both sides end in, so that a lost newline counts as one kind of loss before any word."""
    word = written.lstrip()
    if word and decoded.lstrip() == word:
        return written.removesuffix(word), decoded.removesuffix(word)
    return written, decoded
