"""Reading one logged call for what went wrong, with the detectors that read traces."""

from collections.abc import Iterable

from inspector.calls.call import COMPLETED, Call
from inspector.findings import rules
from inspector.findings.call import ending_rules, overrun_rules, structure_rules
from inspector.findings.call.fault import Fault
from inspector.findings.finding import Finding, by_severity
from inspector.findings.registry import without
from inspector.findings.trace import MOOT_AFTER_INVENTED_TURN

_MOOT_AFTER_OVERRUN = {*MOOT_AFTER_INVENTED_TURN, rules.BROKEN_JSON.code, rules.BUDGET_SPENT_REASONING.code}


def diagnose_call(call: Call, ignore: str | Iterable[str] = ()) -> list[Finding]:
    """The faults that this call shows, worst first. A healthy call has none."""
    return by_severity(without((fault.finding for fault in faults_of(call)), ignore))


def faults_of(call: Call) -> list[Fault]:
    """This runs for every row of a log, so a healthy call must pass with a few string searches."""
    structure = structure_rules.fault(call)
    if call.outcome in COMPLETED:
        ending = ending_rules.completed_fault(call, structure is not None)
    else:
        ending = ending_rules.early_fault(call)
    overrun = overrun_rules.fault(call)
    if not (ending or structure or overrun):
        return []
    found = [fault for fault in (ending, structure) if fault]
    if overrun and overrun.wasted:
        found = [fault for fault in found if fault.finding.code not in _MOOT_AFTER_OVERRUN]
    return [overrun, *found] if overrun else found
