"""A finding: what went wrong, the evidence for it, and what to do."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

from inspector.findings.registry import rule_named
from inspector.findings.rule import Rule, Severity


@dataclass(frozen=True, slots=True)
class Fix:
    label: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Arguments for `Model.trace` that cure the fault."""
    run_on: int = 0
    """Or how many more tokens to record, with `Model.run_on`, to learn what would."""
    outcome: str | None = None
    """How the output ends with the fix, where a replay can tell. None if only the model can."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Made with `Finding.of`. The constructor serves stored results, and refuses a code that is not declared."""

    code: str
    severity: Severity
    title: str
    evidence: str
    remedy: str
    step: int | None = None
    fix: Fix | None = None

    def __post_init__(self) -> None:
        rule_named(self.code)

    @classmethod
    def of(
        cls,
        rule: Rule,
        title: str,
        evidence: str,
        remedy: str,
        step: int | None = None,
        fix: Fix | None = None,
        *,
        severity: Severity | None = None,
    ) -> "Finding":
        if severity not in (None, rule.severity, *rule.other_severities):
            raise ValueError(f"{rule.code} does not declare the severity {severity}.")
        return cls(rule.code, severity or rule.severity, title, evidence, remedy, step, fix)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
