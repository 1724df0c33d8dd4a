"""An output that a limit cut: would more tokens have helped?"""

from collections.abc import Iterator

from inspector.common.wording import count, percent, quote, whole
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.patterns import STOPPED, Loop, find_loop, open_reasoning, unheeded_end, without_limit
from inspector.trace.settings import MOST_TOKENS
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
        inside = f", inside an open {tag} block" if (tag := open_reasoning(trace)) else ""
        yield Finding.of(
            rules.CONTEXT_FULL,
            f"The context ran out before the model had finished{inside}.",
            f"It holds {whole(trace.model.context_size)} tokens, which left room for {whole(trace.room)} of output.",
            "Shorten the prompt, or use a model with a longer context. A higher max_tokens will not help.",
            ending.tokens - 1,
        )


def _looping(trace: Trace, loop: Loop) -> Finding:
    unit = "".join(step.text for step in trace.steps[loop.start : loop.start + loop.period])
    penalty = round(max(_LOOP_PENALTY, trace.sampling.repetition_penalty + 0.2), 2)
    when = "is" if loop.start < trace.ending.tokens else "would go on to get"
    return Finding.of(
        rules.REPETITION_LOOP,
        f"The model {when} stuck in a loop, so more tokens are unlikely to help.",
        f"From step {loop.start} it repeats {quote(unit)} every {count(loop.period, 'token')}, "
        f"{loop.length // loop.period} times so far.",
        "Break the loop with a repetition penalty or by sampling, or end it with a stop sequence.",
        loop.start,
        Fix(f"Run with repetition_penalty {penalty}", {"repetition_penalty": penalty}) if penalty <= 100 else None,
    )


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
        remedy = "Let it run on to see how many tokens it needs. A base model may never stop without a stop sequence."
        more = min(max(_RUN_ON_TOKENS, further), MOST_TOKENS - natural.tokens)
        if not trace.model.capabilities.continues:
            remedy = "Run it again with a higher max_tokens to see how many it needs."
        elif more:
            fix = Fix(f"Continue for up to {more} more", run_on=more)
    if tag := open_reasoning(trace):
        title = f"max_tokens was spent inside an open {tag} block, before the answer began."
        return Finding.of(
            rules.BUDGET_SPENT_REASONING, title, evidence, f"{remedy} Or turn thinking off.", used - 1, fix
        )
    return Finding.of(rules.CUT_OFF, "max_tokens cut the answer short.", evidence, remedy, used - 1, fix)
