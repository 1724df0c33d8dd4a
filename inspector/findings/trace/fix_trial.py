"""Judging a fix by the run that it led to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from inspector.common.wording import count
from inspector.findings.finding import Finding, Fix
from inspector.findings.trace import diagnose
from inspector.findings.trace.fix_replay import new_harm, outcome_of
from inspector.trace.patterns import STOPPED, has_content, without_limit
from inspector.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class FixTrial:
    fix: Fix
    trace: Trace
    """The run with the fix applied."""
    cured: bool
    sentence: str

    @property
    def findings(self) -> list[Finding]:
        """The new run's findings. They do not offer this fix again if it failed."""
        return without_fixes(diagnose(self.trace), [] if self.cured else [self.fix])


def judge_fix(before: Trace, finding: Finding, fix: Fix, after: Trace) -> FixTrial:
    if fix.run_on:
        natural = without_limit(after)
        if cured := natural.reason in STOPPED:
            sentence = f"With more room it ends by itself, after {natural.length}."
        else:
            sentence = f"More room did not cure it: it had not stopped after {count(len(after.steps), 'token')}."
        return FixTrial(fix, after.with_brakes(before.brakes), cured, sentence)
    found = diagnose(after)
    if remaining := next((it for it in found if it.code == finding.code and it.severity != "note"), None):
        result = f"did not cure it. {remaining.title}"
    elif harm := new_harm(diagnose(before), found, after):
        result = f"led to another fault. {harm.title}"
    elif not has_content(after):
        result = "did not cure it. The run has no answer."
    else:
        return FixTrial(fix, after, True, f"The fix ({fix.label}) cured it. The output {outcome_of(after)}")
    return FixTrial(fix, after, False, f"The fix ({fix.label}) {result}")


def without_fixes(findings: Iterable[Finding], failed: Iterable[Fix]) -> list[Finding]:
    """The findings, less any fix that changes the same settings as one that failed, by whatever amount."""
    kinds = {frozenset(fix.settings) for fix in failed}

    def has_failed(fix: Fix | None) -> bool:
        return fix is not None and fix.outcome is None and frozenset(fix.settings) in kinds

    return [replace(finding, fix=None) if has_failed(finding.fix) else finding for finding in findings]
