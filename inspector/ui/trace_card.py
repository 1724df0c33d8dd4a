"""A trace in brief, for pages that show several."""

from collections.abc import Sequence

import streamlit as st

from inspector.findings.finding import Finding
from inspector.render.ribbon_cells import trace_cells
from inspector.render.safe_html import icon, safe
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict
from inspector.ui.components import ribbon
from inspector.ui.finding_cards import worst_finding
from inspector.ui.result_links import link_to


def trace_card(
    title: str,
    trace: Trace,
    key: str,
    facts: str = "",
    findings: Sequence[Finding] = (),
    sentence: str = "",
    step: int | None = None,
) -> None:
    mark = "" if sentence else icon(trace.ending.reason)
    with st.container(gap="xxsmall", key=f"card_{key}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(
                f'<div class="si-card"><strong>{safe(title)}</strong> &ensp; {mark} '
                f'{safe(sentence or verdict(trace))} <span class="si-note">{safe(facts)}</span></div>'
            )
            link_to(trace, f"card_{key}", "Open in Inspect", step)
        worst_finding(findings)
        ribbon(trace_cells(trace), f"ribbon_{key}", label=title)
