"""Comparing tokenizers on a long text, beside encoding it and nothing more."""

import pydoc_data.topics
from collections.abc import Iterator

import inspector
from benchmarks.timing import Result, race
from inspector.storage.model_files import locate
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.tutorial.small_models import FLAN, GPT2, INSTRUCT


def run() -> Iterator[Result]:
    text = "".join(pydoc_data.topics.topics.values())[:100_000]  # prose and code that ship with Python
    vocabularies = [Vocabulary.load(locate(name)) for name in (GPT2, INSTRUCT, FLAN, "FacebookAI/xlm-roberta-base")]

    def encode() -> None:
        for vocabulary in vocabularies:
            vocabulary.encode(text)

    def compare() -> None:
        inspector.compare_tokenizers(text, vocabularies, max_tokens=20_000, stop=["zebra"])

    encode()
    yield race("100,000 characters, four tokenizers, first time", compare, "bare encoding", encode, rounds=1)
    yield race("The same, again", compare, "bare encoding", encode)
