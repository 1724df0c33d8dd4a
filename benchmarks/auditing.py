"""Auditing chat rows beside calling `apply_chat_template` on each, and memory at ten times the size."""

import json
import pydoc_data.topics
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import inspector
from benchmarks.timing import Result, peak_memory, race
from inspector.storage.model_files import locate
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.tutorial.small_models import INSTRUCT

_ROWS = 100_000
_AUDIT = "import sys, inspector; inspector.audit(sys.argv[1], sys.argv[2])"


def run() -> Iterator[Result]:
    vocabulary, rng = Vocabulary.load(locate(INSTRUCT)), random.Random(0)
    words = "".join(pydoc_data.topics.topics.values()).split()

    def message(role: str, longest: int) -> dict[str, str]:
        start = rng.randrange(len(words) - longest)
        return {"role": role, "content": " ".join(words[start : start + rng.randint(3, longest)])}

    chats = [[message("user", 20), message("assistant", 60)] for _ in range(_ROWS)]
    lines = "".join(json.dumps({"messages": chat}) + "\n" for chat in chats)

    def row_by_row() -> None:
        for chat in chats:
            vocabulary.tokenizer.apply_chat_template(chat)

    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.jsonl"), Path(folder, "large.jsonl")
        small.write_text(lines)
        large.write_text(lines * 10)
        yield race("Audit 100,000 chat rows", lambda: inspector.audit(small, vocabulary), "row by row", row_by_row)
        usual, tenfold = (peak_memory(_AUDIT, file, INSTRUCT) for file in (small, large))
        yield Result("Peak memory to audit 1,000,000 rows", tenfold, "100,000 rows", usual, in_bytes=True)
