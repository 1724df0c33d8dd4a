"""A gate: the verdict, and how many answers on each side have each fault."""

from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.missing_rows import problems
from inspector.common.wording import count
from inspector.render.safe_html import finding_html, headline_html, note_html, table_html
from inspector.trace.stop_rule import Reason

_ICONS = {"pass": Reason.STOP_TOKEN, "regressed": Reason.MAX_TOKENS, "inconclusive": Reason.UNRECORDED}


def gate_headline(gate: Gate) -> str:
    return headline_html(_ICONS[gate.verdict], gate.summary, " ".join(gate.notes))


def fault_rows(gate: Gate) -> list[list[str]]:
    """As plain text, with the headings first. Empty if no prompt has both answers."""
    rows = [[fault.capitalize(), f"{old:,}", f"{new:,}"] for fault, (old, new) in gate.fault_counts.items()]
    return [[f"Of {count(len(gate.pairs), 'answer')}", "Baseline", "Candidate"], *rows] if gate.pairs else []


def faults_table(gate: Gate) -> str:
    if not (rows := fault_rows(gate)):
        return ""
    return table_html(rows[0], rows[1:], [new > old for old, new in gate.fault_counts.values()])


def gate_overview(gate: Gate) -> str:
    notes = map(note_html, problems(gate.batches))
    return "".join([gate_headline(gate), *notes, faults_table(gate), *map(finding_html, gate.new_errors)])
