"""Conditions such as `max_tokens>2%`, for a scheduled check."""

import re
from typing import NamedTuple

from inspector.analysis.logs.log_report import LogReport
from inspector.calls.call import Outcome
from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote
from inspector.findings.registry import all_rules

_CONDITION = re.compile(r"\s*(\w+)\s*(>=?)\s*(\d{1,12}(?:\.\d{1,12})?)\s*(%?)\s*", re.ASCII)
_BAD_ROWS = "bad_rows"


class Threshold(NamedTuple):
    name: str
    """An outcome, a finding's code, or `bad_rows`."""
    comparison: str
    bound: float
    is_percent: bool

    @classmethod
    def parse(cls, typed: str) -> "Threshold":
        if not (parts := _CONDITION.fullmatch(typed)):
            raise InspectorError(
                f"{quote(typed)} is not a condition such as 'max_tokens>2%' or 'error>0'. "
                "Put it in quotes, or the shell takes > for a redirection."
            )
        names = [*Outcome, *(rule.code for rule in all_rules() if "call" in rule.reads), _BAD_ROWS]
        if (name := parts[1].lower()) not in names:
            raise InspectorError(f"A log has no count called {quote(parts[1])}. Use {listed(names, 'or')}.")
        return cls(name, parts[2], float(parts[3]), bool(parts[4]))

    def breach(self, report: LogReport) -> str | None:
        """A sentence, if the log meets the condition."""
        number, total = self._count(report), report.calls + (report.bad_row_count if self.name == _BAD_ROWS else 0)
        value = 100 * number / total if self.is_percent else number
        if value < self.bound or (value == self.bound and self.comparison == ">"):
            return None
        condition = f"{self.name}{self.comparison}{self.bound:g}{'%' if self.is_percent else ''}"
        return f"Failed {condition}: {number:,} of {total:,}, or {number / total:.2%}."

    def _count(self, report: LogReport) -> int:
        if self.name == _BAD_ROWS:
            return report.bad_row_count
        if self.name in report.tallies:
            return report.tallies[self.name].calls
        return next((calls for outcome, calls in report.counts.items() if outcome == self.name), 0)
