"""Small tokenizers built from a few documents, to show where ids, unknown tokens and separators come from."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from inspector.common.errors import InspectorError, check_text, check_whole
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.settings import LARGEST_BPE, LONGEST_PROMPT, SMALLEST_BPE
from inspector.trace.tokens import Token

UNKNOWN, END_OF_TEXT = "<|unk|>", "<|endoftext|>"

Merge = tuple[str, str]


def split_documents(text: str) -> list[str]:
    """A blank line separates documents."""
    check_text("The corpus", text, LONGEST_PROMPT)
    parts = re.split(r"\n[ \t]*\n", "\n".join(text.splitlines()))
    if documents := [part.strip() for part in parts if part.strip()]:
        return documents
    raise InspectorError("There are no documents to build a tokenizer from.")


def file_documents(files: Sequence[tuple[str, str]]) -> list[str]:
    """Takes each file's name and text. A file is one document, blank lines and all."""
    check_text("The corpus", "".join(text for _, text in files), LONGEST_PROMPT)
    for name, text in files:
        if not text.strip():
            raise InspectorError(f"{name} is empty.")
    return ["\n".join(text.splitlines()).strip() for _, text in files]


def word_level(documents: Sequence[str]) -> Vocabulary:
    """Every distinct word in alphabetical order, then the two special tokens."""
    splitter = pre_tokenizers.Whitespace()
    words = sorted({word for document in documents for word, _ in splitter.pre_tokenize_str(document)})
    ids = {word: token_id for token_id, word in enumerate([*words, UNKNOWN, END_OF_TEXT])}
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token=UNKNOWN))
    tokenizer.pre_tokenizer = splitter
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token=UNKNOWN, eos_token=END_OF_TEXT)
    return Vocabulary(wrapped, "your word-level")


def learn_merges(documents: Sequence[str], size: int) -> list[Merge]:
    """The merges of a byte pair encoding with at most `size` entries, in the order learned."""
    check_whole("The vocabulary size", size, SMALLEST_BPE, LARGEST_BPE)
    tokenizer = _byte_level(models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size - 1, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(documents, trainer)
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]


def byte_pair(merges: Sequence[Merge]) -> Vocabulary:
    """The tokenizer after these merges. It starts from all 256 bytes, so nothing is unknown to it."""
    entries = dict.fromkeys([*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)])
    tokenizer = _byte_level(models.BPE({entry: token_id for token_id, entry in enumerate(entries)}, list(merges)))
    return Vocabulary(PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END_OF_TEXT), "your BPE")


def training_stream(vocabulary: Vocabulary, documents: Sequence[str], after_each: bool = False) -> tuple[Token, ...]:
    """The documents as one stream, with the separator between them or else after every one."""
    ids = []
    for document in documents:
        ids += [*vocabulary.encode(document), vocabulary.tokenizer.eos_token_id]
    return vocabulary.tokens(ids if after_each else ids[:-1])


def split_after_separators(stream: Sequence[Token], separator_id: int) -> list[Sequence[Token]]:
    ends = [position for position, token in enumerate(stream, 1) if token.token_id == separator_id]
    return [stream[start:end] for start, end in pairwise([0, *ends, len(stream)]) if start < end]


def _byte_level(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer
