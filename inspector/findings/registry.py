"""Listing the declared rules, looking one up, and ignoring some."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.rule import Rule
from inspector.trace.settings import several

if TYPE_CHECKING:
    from inspector.findings.finding import Finding

_BY_CODE = {rule.code: rule for rule in vars(rules).values() if isinstance(rule, Rule)}


def all_rules() -> list[Rule]:
    """In the order of their declarations."""
    return list(_BY_CODE.values())


def rule_named(code: str) -> Rule:
    if code in _BY_CODE:
        return _BY_CODE[code]
    near = difflib.get_close_matches(str(code).lower(), _BY_CODE)
    hint = f" Did you mean {listed(near, 'or')}?" if near else ""
    raise InspectorError(f"There is no finding called {quote(str(code))}.{hint} `stop-inspector findings` lists them.")


def known_codes(codes: str | Iterable[str]) -> tuple[str, ...]:
    """One code or several, without repeats. An unknown one is refused."""
    return tuple(dict.fromkeys(rule_named(code).code for code in several(codes)))


def without(findings: Iterable["Finding"], ignore: str | Iterable[str]) -> list["Finding"]:
    ignored = known_codes(ignore)
    return [finding for finding in findings if finding.code not in ignored]
