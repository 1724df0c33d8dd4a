"""A finding: what went wrong, the evidence for it, and what to do."""

from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Fix:
    label: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Arguments for `Model.trace` that cure the fault."""
    run_on: int = 0
    """Or how many more tokens to record, with `Model.run_on`, to learn what would."""


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    title: str
    evidence: str
    remedy: str
    step: int | None = None
    fix: Fix | None = None


def by_severity(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: ("error", "warning", "note").index(finding.severity))
