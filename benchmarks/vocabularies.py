"""What a vocabulary of 250,000 tokens costs: `top_p` while sampling, and checking a GGUF file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from transformers import AutoTokenizer

import inspector
from benchmarks.models import plain_model
from benchmarks.timing import Result, peak_memory, race, run_python
from benchmarks.tracing import STORY
from inspector.tutorial.small_models import INSTRUCT

_TOKENS, _VOCABULARY = 96, 250_000
_CHECK = "import sys, inspector; inspector.check(sys.argv[1])"
_LLAMA_CPP_FILES = Path(__file__).parent.parent / ".engines"


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        plain = plain_model(INSTRUCT)
        plain.resize_token_embeddings(_VOCABULARY, mean_resizing=False)
        plain.half().save_pretrained(folder)
        AutoTokenizer.from_pretrained(INSTRUCT).save_pretrained(folder)
        trace = inspector.load(folder, dtype="float32", device="cpu").trace
        sample = partial(trace, STORY, max_tokens=_TOKENS, min_tokens=_TOKENS, temperature=0.8, seed=0)
        sample()
        work = f"Trace with `top_p`, {_VOCABULARY:,}-token vocabulary"
        yield race(work, partial(sample, top_p=0.9), "without `top_p`", sample, _TOKENS)
    if not (file := next(_LLAMA_CPP_FILES.glob("*/vendor/llama.cpp/models/ggml-vocab-gemma-4.gguf"), None)):
        print("`make test-engines` fetches the GGUF vocabulary, so it is left out.")
        return
    ours, hub = partial(run_python, _CHECK, file), partial(run_python, _CHECK, INSTRUCT)
    yield race("`check`, a 262,000-token GGUF", ours, "a hub model", hub)
    yield Result(
        "Its peak memory", peak_memory(_CHECK, file), "a hub model", peak_memory(_CHECK, INSTRUCT), in_bytes=True
    )
