"""A trace of a given output, split into words and tags."""

import re
from dataclasses import replace

from tests.helpers import scripted

SPECIAL = r"<[|｜][^<>]*>|<[^<>]*[|｜]>|</?s>|<eos>|<\w+_of_\w+>|\[/?[A-Z_]{4,}\]"
PIECE = re.compile(rf"{SPECIAL}|</?\w+>| ?\w+|.", re.DOTALL)


def traced(output, prompt="Hi", markers=(), tools=None, **brakes):
    """`<eos>` is its stop token."""
    trace = scripted(PIECE.findall(output), prompt, **{"max_tokens": 50_000} | brakes)
    return replace(
        trace,
        steps=tuple(replace(step, special=bool(re.fullmatch(SPECIAL, step.text))) for step in trace.steps),
        model=replace(trace.model, markers=tuple(markers)),
        prompt=replace(trace.prompt, template_args={"tools": tools} if tools else {}),
    )
