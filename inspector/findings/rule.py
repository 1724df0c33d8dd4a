"""What is declared about one kind of finding."""

from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "note"]
Subject = Literal["trace", "call", "model", "dataset"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    code: str
    severity: Severity
    other_severities: dict[Severity, str] = field(default_factory=dict)
    """When it has another severity than its default, as a clause that follows "if"."""
    detects: dict[Subject, str]
    """What raises it, for each thing that it reads."""
    why: str
    remedy: str

    @property
    def reads(self) -> tuple[Subject, ...]:
        return tuple(self.detects)

    @property
    def severity_in_words(self) -> str:
        return "; ".join([self.severity, *(f"{other} if {when}" for other, when in self.other_severities.items())])
