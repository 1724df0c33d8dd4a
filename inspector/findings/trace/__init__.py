"""Reading one trace for what went wrong. Each module covers one cause, and none of them runs a model."""

from collections.abc import Iterable

from inspector.findings.finding import Finding, by_severity
from inspector.findings.registry import without
from inspector.findings.trace import (
    limit_rules,
    missing_step_rules,
    prompt_rules,
    run_status_rules,
    sampler_rules,
    stop_sequence_rules,
    stop_token_rules,
)
from inspector.findings.trace.possible_fixes import with_possible_fix
from inspector.trace.trace import Trace

_MODULES = (
    run_status_rules,
    stop_token_rules,
    prompt_rules,
    sampler_rules,
    stop_sequence_rules,
    limit_rules,
    missing_step_rules,
)


def diagnose(trace: Trace, ignore: str | Iterable[str] = ()) -> list[Finding]:
    """The faults that this run shows under its brakes, worst first. A healthy run has notes at most."""
    found = without((finding for module in _MODULES for finding in module.findings(trace)), ignore)
    return by_severity(with_possible_fix(finding, trace) for finding in found)
