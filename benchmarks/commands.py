"""Commands that need no model, beside the time that importing torch alone takes."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inspector
from benchmarks.models import GPT2
from benchmarks.timing import Result, race


def run() -> Iterator[Result]:
    command = Path(sys.executable).with_name("stop-inspector")
    import_torch = partial(_call, sys.executable, "-c", "import torch")
    yield race("`--help`", partial(_call, command, "--help"), "`import torch`", import_torch)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "run.json")
        inspector.load(GPT2).trace("Once", max_tokens=1000, stop_tokens=[], temperature=1, seed=0).save(saved)
        replay = partial(_call, command, "replay", saved, "--stop", "zebra")
        yield race("`replay`, 1,000 tokens", replay, "`import torch`", import_torch)


def _call(*arguments: str | Path) -> None:
    subprocess.run(arguments, check=True, capture_output=True)
