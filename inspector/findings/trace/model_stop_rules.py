"""A stop sequence that the model brought with it, and that the caller may not know of."""

from collections.abc import Iterator

from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    ending = trace.ending
    if ending.reason is not Reason.STOP_SEQUENCE or trace.brakes.stop:
        return
    yield Finding.of(
        rules.MODELFILE_STOP,
        f"The Modelfile's stop {quote(ending.matched or '')} ended the output.",
        f"Its stops are {listed(map(quote, trace.model.stop_sequences))}. Ollama reports them as it reports EOS.",
        'To see what follows, give stop sequences of your own, or the extra body {"options": {"stop": []}}.',
        ending.tokens - 1,
        severity="note" if trace.turn.answer.strip() or trace.turn.tool_calls else "warning",
    )
