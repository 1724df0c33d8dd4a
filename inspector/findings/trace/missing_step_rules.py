"""Steps or scores that a server did not send."""

from collections.abc import Iterator

from inspector.common.wording import count
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.patterns import delivered
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    steps = delivered(trace)
    if not (inferred := [index for index, step in enumerate(steps) if step.inferred]):
        return
    # Few servers score a tool call, so that alone is no fault.
    if len(inferred) == len(steps) and (trace.ending.text or trace.turn.tool_calls):
        yield Finding.of(
            rules.SCORES_MISSING,
            "The server sent text with no scores, so EOS's rank is unknown and counts are approximate.",
            "Each step is a piece of its stream, which may hold several tokens.",
            "Use a server and model that return logprobs. Stop sequences still replay exactly.",
            severity="warning" if trace.alternatives and not trace.turn.tool_calls else "note",
        )
    else:
        yield Finding.of(
            rules.STEPS_INFERRED,
            f"The server left out {count(len(inferred), 'step')}, so counts are approximate.",
            f"The first is step {inferred[0]}. Some servers skip the stop token, or a token that splits a character.",
            "Trace the model locally for every token and score.",
            inferred[0],
        )
