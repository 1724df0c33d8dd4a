"""Running a finding's fix, to see whether it cures the fault."""

from dataclasses import replace

from inspector.api.model import Model
from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding
from inspector.findings.trace.fix_replay import moves_brakes_only, under_fix
from inspector.findings.trace.fix_trial import FixTrial, judge_fix
from inspector.trace.trace import Trace


def try_fix(model: Model, trace: Trace, finding: Finding) -> FixTrial:
    """Apply the fix of one of the trace's findings, with the model that made the trace."""
    if (fix := finding.fix) is None:
        raise InspectorError(f"This {finding.code} finding has no fix to try. {finding.remedy}")
    model.check_made(trace)
    if fix.run_on:
        after = model.run_on(trace, fix.run_on)
    elif fix.outcome:
        after = under_fix(trace, fix)
    elif moves_brakes_only(fix) and model.info.capabilities.continues:
        after = model.extend(trace, **fix.settings)
    else:
        after = model.run(replace(trace.request.changed(**fix.settings), edits=()))
    return judge_fix(trace, finding, fix, after)
