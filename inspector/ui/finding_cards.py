"""Findings as cards, for any page that has them."""

import re
from collections.abc import Callable, Sequence

import streamlit as st

from inspector.findings.finding import Finding, Fix
from inspector.render.safe_html import badge, finding_html, safe


def finding_cards(
    findings: Sequence[Finding],
    on_fix: Callable[[Finding], None] | None = None,
    on_look: Callable[[int], None] | None = None,
) -> None:
    for number, finding in enumerate(findings):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.html(finding_html(finding))
            if on_look and finding.step is not None:
                st.button(
                    f"Step {finding.step}", f"look_{number}", on_click=on_look, args=(finding.step,), type="tertiary"
                )
            if on_fix and finding.fix:
                st.button(fix_label(finding.fix), f"fix_{number}", on_click=on_fix, args=(finding,))


def fix_label(fix: Fix) -> str:
    """A label is Markdown, so the model's text, which is the outcome and anything quoted, goes in code spans."""
    words, mark, quoted = fix.label.partition("“")
    label = words + _code_span(mark + quoted) if mark else words
    return f"{label}: {_code_span(fix.outcome)}" if fix.outcome else label


def _code_span(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}"


def worst_finding(findings: Sequence[Finding]) -> None:
    """One line, for where the cards are out of sight. The slot is always taken, so nothing below is redrawn."""
    faults = [finding for finding in findings if finding.severity != "note"]
    with st.container():
        if faults:
            more = f" And {len(faults) - 1} more, under Findings." if len(faults) > 1 else ""
            st.html(f'<div class="si-finding">{badge(faults[0])}{safe(faults[0].title)}{more}</div>')
