"""Reading one trace for what went wrong. Each module covers one cause, and none of them runs a model."""

from inspector.analysis.diagnosis import limits, prompt, sampler, server, stop_sequences, stop_tokens
from inspector.analysis.finding import Finding, by_severity
from inspector.core.trace import Trace


def diagnose(trace: Trace) -> list[Finding]:
    """The faults that this run shows under its brakes, worst first. A healthy run has notes at most."""
    checks = (stop_tokens, prompt, sampler, stop_sequences, limits, server)
    return by_severity([finding for check in checks for finding in check.findings(trace)])
