"""The whole analysis of a log, against pandas merely counting its finish reasons. Each side is a fresh process."""

import gzip
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Result, peak_memory, race
from inspector.tutorial.example_log import example_log

_CALLS = 200_000
_OURS = "import sys, inspector; inspector.read_logs(sys.argv[1]).document()"
# Streams and errors have no `choices`, so pandas is let skip them.
_PANDAS = """import sys, pandas
responses = pandas.read_json(sys.argv[1], lines=True)["response"]
responses.map(lambda it: it["choices"][0]["finish_reason"] if isinstance(it, dict) and "choices" in it else None
).value_counts()"""
_EXPLAIN = "import sys; from inspector.cli.main import main; main(['explain', sys.argv[1]])"


def run() -> Iterator[Result]:
    rows = gzip.decompress(example_log().content or b"").splitlines(keepends=True)
    with TemporaryDirectory() as folder:
        log, response = Path(folder, "calls.jsonl"), Path(folder, "response.json")
        _write(log, rows, _CALLS)
        work = f"Analyse {_CALLS:,} logged calls, {log.stat().st_size >> 20:,} MiB"
        yield race(work, lambda: _run(_OURS, log), "pandas counting reasons", lambda: _run(_PANDAS, log))
        memory = peak_memory(_OURS, log)
        yield Result("Its peak memory", memory, "pandas", peak_memory(_PANDAS, log), in_bytes=True)
        _write(log, rows, 10 * _CALLS)
        yield Result(
            f"Peak memory at {10 * _CALLS:,} calls", peak_memory(_OURS, log), f"At {_CALLS:,}", memory, in_bytes=True
        )
        response.write_text(json.dumps(json.loads(rows[0])["response"]))
        yield race(
            "`explain`, from process start",
            lambda: _run(_EXPLAIN, response),
            "`import pandas`",
            lambda: _run("import pandas"),
            rounds=5,
        )


def _write(path: Path, rows: list[bytes], calls: int) -> None:
    with path.open("wb") as file:
        file.writelines(islice(cycle(rows), calls))


def _run(program: str, *arguments: Path) -> None:
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, stdout=subprocess.DEVNULL)
