"""A fix is offered only if the trace's back end can carry it out."""

from dataclasses import fields, replace

from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding, Fix
from inspector.trace.settings import SAMPLING_RANGES, Brakes
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_BRAKES = {field.name for field in fields(Brakes)}


def with_possible_fix(finding: Finding, trace: Trace) -> Finding:
    return finding if finding.fix is None or _is_possible(finding.fix, trace) else replace(finding, fix=None)


def _is_possible(fix: Fix, trace: Trace) -> bool:
    capabilities = trace.model.capabilities
    if fix.run_on and not capabilities.continues:
        return False
    if any(name in SAMPLING_RANGES and name not in capabilities.sampling for name in fix.settings):
        return False
    return capabilities.reloads or _replay_is_enough(fix, trace)


def _replay_is_enough(fix: Fix, trace: Trace) -> bool:
    """Whether the fix changes only brakes, and the recorded steps reach the new ending."""
    if fix.run_on or not fix.settings.keys() <= _BRAKES:
        return False
    try:
        return trace.replay(**fix.settings).reason is not Reason.UNRECORDED
    except InspectorError:  # such as one stop sequence more than is allowed
        return False
