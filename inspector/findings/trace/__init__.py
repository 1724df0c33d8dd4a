"""Reading one trace for what went wrong. Each module covers one cause, and none of them runs a model."""

from inspector.findings.finding import Finding, by_severity
from inspector.findings.trace import limit_rules as limits
from inspector.findings.trace import missing_step_rules as server
from inspector.findings.trace import prompt_rules as prompt
from inspector.findings.trace import sampler_rules as sampler
from inspector.findings.trace import stop_sequence_rules as stop_sequences
from inspector.findings.trace import stop_token_rules as stop_tokens
from inspector.trace.trace import Trace


def diagnose(trace: Trace) -> list[Finding]:
    """The faults that this run shows under its brakes, worst first. A healthy run has notes at most."""
    checks = (stop_tokens, prompt, sampler, stop_sequences, limits, server)
    return by_severity([finding for check in checks for finding in check.findings(trace)])
