"""An output that a limit cut: would more tokens have helped?"""

from collections.abc import Iterator
from typing import Any

from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, percent, quote, whole
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.patterns import STOPPED, Loop, find_loop, unheeded_end, without_limit
from inspector.trace.settings import MOST_TOKENS, Sampling
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_RUN_ON_TOKENS = 512
_LOOP_PENALTY = 1.3


def findings(trace: Trace) -> Iterator[Finding]:
    ending = trace.ending
    if ending.reason in STOPPED or unheeded_end(trace) is not None:
        return
    if loop := find_loop(trace):
        yield _looping(trace, loop)
    elif ending.reason is Reason.MAX_TOKENS:
        yield _cut_off(trace)
    elif ending.reason is Reason.CONTEXT_LIMIT:
        inside = " its reasoning" if trace.turn.ended_in == "reasoning" else ""
        yield Finding.of(
            rules.CONTEXT_FULL,
            f"The context ran out before the model had finished{inside}.",
            f"It holds {whole(trace.model.context_size)} tokens, which left room for {whole(trace.room)} of output.",
            "Shorten the prompt, or use a model with a longer context. A higher max_tokens will not help.",
            ending.tokens - 1,
        )


def _looping(trace: Trace, loop: Loop) -> Finding:
    unit = "".join(step.text for step in trace.steps[loop.start : loop.start + loop.period])
    when = "is" if loop.start < trace.ending.tokens else "would go on to get"
    how = f"every {count(loop.period, 'token')}" if loop.exact else "with small changes"
    evidence = f"From step {loop.start} it repeats {quote(unit)} {how}, {loop.length // loop.period} times so far."
    remedy = "Break the loop with a repetition penalty or by sampling, or end it with a stop sequence."
    recommended, fix = trace.model.recommended, None
    if trace.sampling.greedy and recommended.get("temperature"):
        evidence += " Greedy decoding is a likely cause: this checkpoint recommends sampling."
        settings = {name: it for name, it in recommended.items() if name in trace.model.capabilities.sampling}
        remedy = f"Sample as it recommends, with {listed(f'{name} {it}' for name, it in recommended.items())}."
        if "temperature" in settings and _are_valid(settings):
            fix = Fix("Run with the recommended sampling", settings)
    elif trace.sampling.repetition_penalty < _LOOP_PENALTY:  # a stronger one spoils the text, and holds EOS back
        fix = Fix(f"Run with repetition_penalty {_LOOP_PENALTY}", {"repetition_penalty": _LOOP_PENALTY})
    title = f"The model {when} stuck in a loop, so more tokens are unlikely to help."
    return Finding.of(rules.REPETITION_LOOP, title, evidence, remedy, loop.start, fix)


def _are_valid(settings: dict[str, Any]) -> bool:
    try:
        Sampling(**settings)
    except InspectorError:
        return False
    return True


def _cut_off(trace: Trace) -> Finding:
    used, natural = trace.ending.tokens, without_limit(trace)
    last, further = trace.steps[used - 1], natural.tokens - used
    fix = None
    if natural.reason in STOPPED:
        evidence = f"It needed {count(further, 'more token')}: with room, it ends after {natural.tokens:,}."
        remedy = f"Raise max_tokens to at least {natural.tokens:,}."
        fix = Fix(f"Set max_tokens to {natural.tokens}", {"max_tokens": natural.tokens})
    elif natural.reason is Reason.CONTEXT_LIMIT:
        evidence = f"It would go on for {count(further, 'more token')} and fill the context without stopping."
        remedy = "Shorten the prompt, or end the output with a stop sequence."
    else:
        evidence = f"EOS at the last step: {last.eos_place}, probability {percent(last.eos_probability)}."
        if further:
            evidence += f" It had not stopped {count(further, 'token')} later either."
        remedy = "Let it run on to see how many tokens it needs."
        if not trace.model.has_template:
            remedy += " A base model may never stop without a stop sequence."
        more = min(_RUN_ON_TOKENS, MOST_TOKENS - natural.tokens)
        if not trace.model.capabilities.continues:
            remedy = "Run it again with a higher max_tokens to see how many it needs."
        elif further >= _RUN_ON_TOKENS:
            remedy = "More room has not helped so far. End it with a stop sequence, or ask for a shorter answer."
        elif more:
            fix = Fix(f"Continue for up to {more} more", run_on=more)
    if title := spent_on_reasoning(trace.turn.ended_in == "reasoning", trace.turn.reasoning_tokens, used):
        return Finding.of(
            rules.BUDGET_SPENT_REASONING, title, evidence, f"{remedy} Or turn thinking off.", used - 1, fix
        )
    return Finding.of(rules.CUT_OFF, "max_tokens cut the answer short.", evidence, remedy, used - 1, fix)


def spent_on_reasoning(ended_in_reasoning: bool, reasoning: int, used: int) -> str | None:
    """The finding's title, if reasoning is why the limit was too low."""
    if ended_in_reasoning:
        return "max_tokens was spent on reasoning, before the answer began."
    if reasoning and reasoning >= rules.MOSTLY_REASONING * used:
        return (
            f"Reasoning took {reasoning:,} of the {count(used, 'token')} allowed, so max_tokens cut the answer short."
        )
    return None
