"""A sampler setting that kept the model from stopping when it wanted to."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from math import inf

from inspector.common.wording import count, listed, percent
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.patterns import near_misses
from inspector.trace.settings import Sampling
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_OFF = asdict(Sampling()) | {"temperature": 1.0, "eos_bias": 0.0}
_WHY = {
    "eos_bias": "A negative bias lowers the stop tokens at every step.",
    "frequency_penalty": "The penalty lowers every token that is already in the output.",
    "presence_penalty": "The penalty lowers every token that is already in the output.",
    "length_penalty_factor": "A factor below 1 lowers the stop tokens more with each step.",
    "repetition_penalty": "The penalty lowers every token already seen, and chat prompts contain the stop token.",
    "min_tokens": "Text forced past a finished answer is usually padding.",
    "suppress_tokens": "The checkpoint's generation_config.json suppresses it.",
    "temperature": "A temperature above 1 spreads the best token's probability over the rest.",
}


def findings(trace: Trace) -> Iterator[Finding]:
    held: dict[str, list[int]] = {}
    for index in near_misses(trace):
        if setting := _setting_that_held_eos(trace, trace.steps[index]):
            held.setdefault(setting, []).append(index)
    for setting, indexes in held.items():
        index = min(indexes, key=lambda n: trace.steps[n].eos_rank or 0)
        step, adjustable = trace.steps[index], setting in _OFF
        # Trimming a runner-up is what top-k and top-p are for, and harmless if the model stopped later.
        harmless = step.eos_rank != 1 and trace.ending.reason is Reason.STOP_TOKEN
        owner = trace.brakes if setting == "eos_bias" else trace.sampling
        name = f"{setting} {getattr(owner, setting):g}" if adjustable else setting
        yield Finding.of(
            rules.EOS_HELD_BACK,
            f"EOS was {'the top choice' if step.eos_rank == 1 else 'close'} at step {index}, and {name} held it back.",
            f"It had rank {step.eos_rank} and probability {percent(step.eos_probability)}, and "
            f"{percent(step.eos_sampled)} after the sampler. This happened on {count(len(indexes), 'step')}.",
            f"{_WHY.get(setting, 'It keeps only the likeliest tokens.')} Loosen it or turn it off.",
            index,
            Fix(f"Run with {setting} {_OFF[setting]:g}", {setting: _OFF[setting]}) if adjustable else None,
            severity="note" if harmless else "warning",
        )


def without_pushes(pushes: Iterable[str]) -> Fix:
    settings = {name: _OFF[name] for name in pushes}
    return Fix(f"Set {listed(f'{name} to {value:g}' for name, value in settings.items())}", settings)


def _setting_that_held_eos(trace: Trace, step: Step) -> str | None:
    scores = [step.stops[token_id] for token_id in trace.stop_ids if token_id in step.stops]
    # Greedy decoding passes over a runner-up whatever the settings, and a forced or banned token was the user's choice.
    if not scores or step.forced or step.eos_banned or (trace.sampling.greedy and step.eos_rank != 1):
        return None
    best = min(scores, key=lambda score: score.rank or inf)
    if best.sampled is None or best.probability is None or best.sampled > best.probability / 2:
        return None
    if best.held_by is None and best.rank == 1 and trace.sampling.temperature > 1:
        return "temperature"
    return None if best.held_by == "forced_bos" else best.held_by
