"""What-if replays beside generating each setting, and how replay time grows."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import inspector
from benchmarks.timing import Result, race, seconds
from benchmarks.tracing import STORY
from inspector import Trace
from inspector.tutorial.small_models import INSTRUCT


def run() -> Iterator[Result]:
    model, sampling = inspector.load(INSTRUCT), dict[str, Any](temperature=0.8, seed=0, min_tokens=256)
    trace = model.trace(STORY, max_tokens=256, **sampling)
    settings = _brake_settings(trace)
    replayed = sorted(seconds(partial(_replay_all, trace, settings)) for _ in range(5))[2]
    generated = seconds(lambda: [model.trace(STORY, **sampling, **brakes) for brakes in settings])
    yield Result("Replay 100 brake settings, 256 tokens", replayed, "tracing each", generated)

    # No brake acts, so the whole trace is searched; and each is new, so its index is built too.
    short, long = (replace(trace, steps=(trace.steps * 16)[:length]) for length in (400, 4000))
    unmatched = [{"stop": [f"never {n}"], "max_tokens": 5000} for n in range(100)]
    first, second = (partial(_replay_anew, it, unmatched) for it in (short, long))
    yield race("Replay 100 settings, 400 tokens", first, "4,000 tokens (10× is linear)", second, rounds=9)

    parent = model.trace(STORY, max_tokens=220, **sampling)
    forced = parent.steps[200].top[1].token_id
    again = partial(model.trace, STORY, max_tokens=220, **sampling)
    yield race("Branch at token 200 of 220", partial(model.branch, parent, 200, forced), "tracing again", again)


def _brake_settings(trace: Trace) -> list[dict[str, Any]]:
    rng, words = random.Random(0), trace.ending.text.split()
    return [{"stop": rng.sample(words, rng.randint(0, 2)), "max_tokens": rng.randint(1, 256)} for _ in range(100)]


def _replay_all(trace: Trace, settings: list[dict[str, Any]]) -> None:
    for brakes in settings:
        trace.replay(**brakes)


def _replay_anew(trace: Trace, settings: list[dict[str, Any]]) -> None:
    _replay_all(replace(trace), settings)
