"""Auditing chat rows beside calling `apply_chat_template` on each, and memory at ten times the size."""

import json
import pydoc_data.topics
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import inspector
from benchmarks.models import INSTRUCT
from benchmarks.timing import Result, race
from inspector.tokenizing.model_files import locate
from inspector.tokenizing.vocabulary import Vocabulary

_ROWS = 100_000
_PEAK_MEMORY = """import resource, sys, inspector
inspector.audit(sys.argv[1], sys.argv[2])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""


def run() -> Iterator[Result | str]:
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
        yield race(
            "Audit 100,000 chat rows", lambda: inspector.audit(small, vocabulary), "row by row", row_by_row, rounds=1
        )
        first, second = (
            int(subprocess.check_output([sys.executable, "-c", _PEAK_MEMORY, it, INSTRUCT])) for it in (small, large)
        )
        sizes = f"{second >> 10:,} MiB | 100,000 rows | {first >> 10:,} MiB"
        yield f"| Peak memory, 1,000,000 rows | {sizes} | {first / second:.2f}× |"
