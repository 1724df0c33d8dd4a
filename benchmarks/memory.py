"""What a 2,000-token run holds beyond its weights and KV cache. Each side runs in a process of its own."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil
import torch

from benchmarks.models import plain_model
from benchmarks.timing import Result
from benchmarks.tracing import STORY
from inspector import Model
from inspector.backends.local.decoder import bytes_per_token
from inspector.backends.local.loading import load_local, plan_loading
from inspector.backends.local.memory import release_freed_memory
from inspector.common.progress import silent
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import INSTRUCT

_TOKENS = 2_000


def run() -> Iterator[Result]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        ours, baseline = (fresh.submit(side).result() for side in (_traced, _generated))
    yield Result("Extra memory, 2,000 tokens", ours, "`generate`", baseline, in_bytes=True)


def _traced() -> int:
    backend = load_local(plan_loading(ModelChoice(INSTRUCT, dtype="float32", device="cpu"), silent), silent)
    model = Model(backend)
    growth = _growth(lambda n: model.trace(STORY, max_tokens=n, min_tokens=n, temperature=0.8, seed=0))
    return growth - _TOKENS * bytes_per_token(backend.network)


def _generated() -> int:
    model, prompt = plain_model(INSTRUCT), torch.tensor([range(100, 140)])
    recording = {"output_logits": True, "return_dict_in_generate": True}
    growth = _growth(lambda n: model.generate(prompt, max_new_tokens=n, min_new_tokens=n, **recording))
    return growth - _TOKENS * bytes_per_token(model)


def _growth(generate: Callable[[int], object]) -> int:
    """The peak of resident memory, above what it was after a run of two tokens."""
    generate(2)
    gc.collect()
    release_freed_memory()  # or the run would reuse it, which hides the growth
    process, worker = psutil.Process(), threading.Thread(target=generate, args=(_TOKENS,))
    start = peak = process.memory_info().rss
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    return int(peak - start)
