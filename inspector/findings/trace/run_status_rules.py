"""A run that failed, or was not recorded to its end."""

from collections.abc import Iterator

from inspector.common.wording import count
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    tokens = count(len(trace.steps), "token")
    if trace.status is Status.FAILED:
        evidence = trace.problem or "The cause was not recorded."
        yield Finding.of(rules.RUN_FAILED, f"The run failed after {tokens}.", evidence, rules.RUN_FAILED.remedy)
    elif trace.status is not Status.WHOLE and trace.ending.reason is Reason.UNRECORDED:
        if trace.status is Status.CANCELLED:
            evidence = f"It was cancelled after {tokens}."
        else:
            evidence = f"Its file holds {tokens}, and does not say why there are no more."
        title = "The run was not recorded to its end, so its ending is unknown."
        yield Finding.of(rules.RUN_UNFINISHED, title, evidence, rules.RUN_UNFINISHED.remedy)
