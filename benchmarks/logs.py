"""The whole analysis of a log, against pandas merely counting its finish reasons. Each side is a fresh process."""

import gzip
import json
import random
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

from benchmarks.timing import Result, peak_memory, race, run_python
from inspector.tutorial.example_log import example_log

_CALLS, _CAP = 200_000, 256
_OURS = "import sys, inspector; inspector.read_logs(sys.argv[1]).document()"
# Streams and errors have no `choices`, so pandas is let skip them.
_PANDAS = """import sys, pandas
responses = pandas.read_json(sys.argv[1], lines=True)["response"]
responses.map(lambda it: it["choices"][0]["finish_reason"] if isinstance(it, dict) and "choices" in it else None
).value_counts()"""
_EXPLAIN = "import sys; from inspector.cli.main import main; main(['explain', sys.argv[1]])"


def run() -> Iterator[Result]:
    captured = gzip.decompress(example_log().content or b"").splitlines(keepends=True)
    with TemporaryDirectory() as folder:
        log, response = Path(folder, "calls.jsonl"), Path(folder, "response.json")
        ours, pandas = partial(run_python, _OURS, log), partial(run_python, _PANDAS, log)
        for kind, rows in (("the example's calls", captured), ("whole responses", whole := list(_whole_responses()))):
            _write(log, rows, _CALLS)
            work = f"Analyse {_CALLS:,} calls, {kind}, {log.stat().st_size >> 20:,} MiB"
            yield race(work, ours, "pandas counting reasons", pandas, rounds=1)
        memory = peak_memory(_OURS, log)
        yield Result("Its peak memory", memory, "pandas", peak_memory(_PANDAS, log), in_bytes=True)
        _write(log, whole, 10 * _CALLS)
        more = peak_memory(_OURS, log)
        yield Result(f"Peak memory at {10 * _CALLS:,} calls", more, f"{_CALLS:,} calls", memory, in_bytes=True)
        response.write_text(json.dumps(json.loads(captured[0])["response"]))
        explain, importing = partial(run_python, _EXPLAIN, response), partial(run_python, "import pandas")
        yield race("`explain`, from process start", explain, "`import pandas`", importing, rounds=5)


def _whole_responses() -> Iterator[bytes]:
    """Chats in OpenAI's shape with passages of Python's manual for text, of which one in twenty is cut."""
    chance, words = random.Random(0), " ".join(topics.values()).split()

    def passage(length: int) -> str:
        start = chance.randrange(len(words) - length)
        return " ".join(words[start : start + length])

    for number in range(5_000):
        needed = 1 + int(chance.lognormvariate(4.4, 0.7))
        tokens = min(needed, _CAP)
        messages = [{"role": "system", "content": passage(110)}, {"role": "user", "content": passage(60)}]
        message = {"role": "assistant", "content": passage(tokens) + ".", "refusal": None}
        response = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1_790_000_000 + 60 * number,
            "model": "model",
            "choices": [{"index": 0, "message": message, "finish_reason": "length" if needed > _CAP else "stop"}],
            "usage": {
                "prompt_tokens": 200,
                "completion_tokens": tokens,
                "total_tokens": 200 + tokens,
                "prompt_tokens_details": {"cached_tokens": 0},
                "completion_tokens_details": {"reasoning_tokens": 0},
            },
        }
        request = {"model": "model", "messages": messages, "max_tokens": _CAP, "temperature": 0.7}
        yield json.dumps({"request": request, "response": response}).encode() + b"\n"


def _write(path: Path, rows: list[bytes], calls: int) -> None:
    with path.open("wb") as file:
        file.writelines(islice(cycle(rows), calls))
