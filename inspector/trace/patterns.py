"""Shapes in an output that several analyses look for: loops, near misses, unheeded ends."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from inspector.common.wording import listed
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.matcher import Ending
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.varied_loops import varied_loop

STOPPED = (Reason.STOP_TOKEN, Reason.STOP_SEQUENCE)

_SHORTEST_LOOP = 16
_LONG_PERIOD = 24
_CLOSE_RANK, _CLOSE_PROBABILITY = 5, 0.01


class Loop(NamedTuple):
    start: int
    period: int
    length: int
    exact: bool = True
    """Otherwise it counts or rewords, and `period` is an average."""


def delivered(trace: Trace) -> tuple[Step, ...]:
    return trace.steps[: trace.ending.tokens]


def step_at(trace: Trace, offset: int) -> int:
    """The step that holds this character of the joined step texts."""
    return max(0, bisect_right(trace.steps, offset, key=lambda step: step.offset) - 1)


def has_content(trace: Trace) -> bool:
    """Whether the caller gets an answer or a tool call."""
    return bool(trace.turn.tool_calls or trace.turn.answer.strip())


def without_limit(trace: Trace) -> Ending:
    """Where the output would have ended with no max_tokens, as far as the trace goes."""
    return trace.replay(max_tokens=MOST_TOKENS)


def find_loop(trace: Trace) -> Loop | None:
    """A repetition still going where the trace ends. One that the model leaves and then stops is no loop."""
    if without_limit(trace).reason in STOPPED:
        return None
    if loop := repeating_tail([step.token_id for step in trace.steps]):
        return loop
    if varied := varied_loop("".join(step.text for step in trace.steps)):
        start = step_at(trace, varied.start)
        length = len(trace.steps) - start
        return Loop(start, max(1, length // varied.rounds), length, exact=False)
    return None


def repeating_tail(ids: Sequence[object]) -> Loop | None:
    """The longest tail that repeats three times, or twice if its period is long. Linear, as in KMP."""
    backwards, borders, loop = ids[::-1], [0], None
    for length, token_id in enumerate(backwards[1:], 2):
        border = borders[-1]
        while border and backwards[border] != token_id:
            border = borders[border - 1]
        borders.append(border + (backwards[border] == token_id))
        period = length - borders[-1]
        if length >= max(_SHORTEST_LOOP, period * (2 if period >= _LONG_PERIOD else 3)):
            loop = Loop(len(ids) - length, period, length)
    return loop


def is_close(step: Step) -> bool:
    if step.eos_rank is None:
        return False
    return step.eos_rank == 1 or (step.eos_rank <= _CLOSE_RANK and (step.eos_probability or 0) >= _CLOSE_PROBABILITY)


def near_misses(trace: Trace) -> list[int]:
    """The steps at which EOS came close and something else was chosen."""
    stop_ids = trace.stop_ids
    return [n for n, step in enumerate(delivered(trace)) if is_close(step) and step.token_id not in stop_ids]


def stop_pushes(trace: Trace, index: int) -> dict[str, float]:
    """The settings that raised the stop token of this step, unless it was the model's own first choice."""
    step, sampling = trace.steps[index], trace.sampling
    pushes = {"eos_bias": trace.brakes.eos_bias} if trace.brakes.eos_bias > 0 else {}
    if sampling.length_penalty_factor > 1 and index > sampling.length_penalty_start:
        pushes["length_penalty_factor"] = sampling.length_penalty_factor
    if not pushes or step.forced or step.token_id not in trace.stop_ids:
        return {}
    return {} if step.score_of(step.token_id).rank == 1 else pushes


def named_pushes(pushes: dict[str, float]) -> str:
    return listed(f"{name} {value:+g}" if name == "eos_bias" else f"{name} {value:g}" for name, value in pushes.items())


def end_token_ids(trace: Trace) -> set[int]:
    """Every token by which this model could mean "I have finished", whether or not it is a stop token."""
    named = trace.model.stop_ids("default", "generation_config", "config", "tokenizer", "template")
    # llama.cpp's list already leaves out the spellings that some models use in mid-turn.
    known = default_stop_ids(ENGINES["llama.cpp"], trace.model, trace.candidates)
    return {*named, *(token_id for token_id in known if trace.token(token_id).special)}


def unheeded_end(trace: Trace) -> int | None:
    """The step at which the model said that it had finished, if generation did not stop there."""
    ending, ends = trace.ending, end_token_ids(trace) - set(trace.stop_ids)
    heeded = ending.tokens - 1 if ending.reason in STOPPED else None
    said = (n for n, step in enumerate(delivered(trace)) if step.token_id in ends and n != heeded)
    return next((n for n in said if not only_closes_reasoning(trace, trace.steps[n])), None)


def only_closes_reasoning(trace: Trace, step: Step) -> bool:
    """A model's files may wrongly name the token that closes its reasoning. Stopping there would lose the answer."""
    if not trace.turn.reasoning or step.token_id in trace.model.stop_ids("template", "tokenizer"):
        return False
    text = trace.text_with_special_tokens
    before = [span for span in trace.turn.spans if text[span.start : min(span.end, step.offset)].strip()]
    return bool(before) and before[-1].part == "reasoning"
