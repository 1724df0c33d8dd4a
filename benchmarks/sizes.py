"""Time and memory at ten times the usual size. Linear growth reads 0.10×."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import inspector
from benchmarks.timing import Result, race
from inspector import Trace
from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import KINDS
from inspector.storage.prompt_files import parse_prompts
from inspector.trace.settings import Brakes
from inspector.tutorial.small_models import GPT2


def run() -> Iterator[Result]:
    sample = inspector.load(GPT2).trace("Once", max_tokens=500, min_tokens=500, temperature=1, seed=0)
    unbounded = replace(sample, model=replace(sample.model, context_size=None), brakes=Brakes(max_tokens=20_000))
    traces = [replace(unbounded, steps=sample.steps * repeats) for repeats in (40, 4)]
    with tempfile.TemporaryDirectory() as folder:
        store = inspector.SavedRuns(Path(folder))
        uses: dict[str, Callable[[Trace], object]] = {
            "Write and read a trace": lambda trace: parse_result(result_json(trace), "it"),
            "Save and reopen a run": lambda trace: store.open(store.save(trace, "it")),
            "Findings, sweep and engines": _analyse,
            "Export as HTML": KINDS["trace"].html,
        }
        for work, use in uses.items():
            large, usual = (partial(use, trace) for trace in traces)
            yield from _both(f"{work}, 20,000 steps", large, "2,000", usual)
    files = [("id;prompt\n" + "7;Où est la gare, s'il vous plaît ?\n" * rows).encode("cp1252") for rows in (5000, 500)]
    many, few = (partial(parse_prompts, content, "set.csv") for content in files)
    yield from _both("Read 5,000 prompts from CSV", many, "500", few)


def _analyse(trace: Trace) -> object:
    fresh = replace(trace, brakes=replace(trace.brakes, stop=("zebra", "\n\n\n")))
    return inspector.diagnose(fresh), inspector.sweep(fresh), inspector.compare_engines(fresh)


def _both(work: str, large: Callable[[], object], size: str, usual: Callable[[], object]) -> Iterator[Result]:
    yield race(work, large, size, usual)
    yield Result("The same, peak memory", _allocated(large), size, _allocated(usual), in_bytes=True)


def _allocated(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
