"""llama.cpp in float32, beside a local trace and beside a trace that goes through it."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inspector
from benchmarks.timing import Result, race
from benchmarks.tracing import GREEDY_PROMPTS
from inspector.tutorial.small_models import INSTRUCT, LARGER
from tests.engines.llama_server import complete, find_llama_server, serving_gguf, write_gguf

_TOKENS = 96


def run() -> Iterator[Result]:
    if not find_llama_server():
        print("llama-server is not on PATH, so it is left out.")
        return
    for name in (INSTRUCT, LARGER):
        with tempfile.TemporaryDirectory() as folder, serving_gguf(write_gguf(name, Path(folder, "m.gguf"))) as url:
            models = {f"Trace {name.split('/')[1]}": inspector.load(name)}
            if name == INSTRUCT:
                models["Trace through llama-server"] = inspector.load(url)
            for work, model in models.items():
                ours = partial(model.trace, GREEDY_PROMPTS[0], max_tokens=_TOKENS)
                trace = ours()
                bare = partial(
                    complete,
                    url,
                    prompt=trace.prompt.ids,
                    n_predict=trace.ending.tokens,
                    ignore_eos=True,
                    temperature=0,
                )
                yield race(work, ours, "llama.cpp, no scores", bare, trace.ending.tokens)
