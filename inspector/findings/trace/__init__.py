"""Reading one trace for what went wrong. Each module covers one cause, and none of them runs a model."""

from collections.abc import Iterable
from dataclasses import replace

from inspector.findings import rules
from inspector.findings.finding import Finding, by_severity
from inspector.findings.registry import without
from inspector.findings.trace import (
    dropped_setting_rules,
    invented_turn_rules,
    limit_rules,
    missing_step_rules,
    model_stop_rules,
    prompt_rules,
    reported_reason_rules,
    run_status_rules,
    sampler_rules,
    stop_sequence_rules,
    stop_token_rules,
    structure_rules,
)
from inspector.findings.trace.fix_replay import proven_fix
from inspector.trace.trace import Trace

_MODULES = (
    run_status_rules,
    stop_token_rules,
    invented_turn_rules,
    prompt_rules,
    sampler_rules,
    stop_sequence_rules,
    model_stop_rules,
    limit_rules,
    structure_rules,
    reported_reason_rules,
    missing_step_rules,
    dropped_setting_rules,
)
# Once the model has left its turn, how the rest ends is beside the point, and more room would only make it worse.
MOOT_AFTER_INVENTED_TURN = {
    rule.code for rule in (rules.CUT_OFF, rules.CONTEXT_FULL, rules.REPETITION_LOOP, rules.STRUCTURE_CUT)
}


def diagnose(trace: Trace, ignore: str | Iterable[str] = ()) -> list[Finding]:
    """The faults that this run shows under its brakes, worst first. A healthy run has notes at most."""
    found = _read(trace)
    return by_severity(replace(it, fix=proven_fix(it, trace, found, _read)) for it in without(found, ignore))


def _read(trace: Trace) -> list[Finding]:
    found = [finding for module in _MODULES for finding in module.findings(trace)]
    if any(finding.code == rules.INVENTED_TURN.code for finding in found):
        return [finding for finding in found if finding.code not in MOOT_AFTER_INVENTED_TURN]
    return found
