"""A gate: the verdict, and how many answers on each side have each fault."""

from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.missing_rows import problems
from inspector.render.safe_html import finding_html, headline_html, note_html, table_html
from inspector.trace.stop_rule import Reason

_ICONS = {"pass": Reason.STOP_TOKEN, "regressed": Reason.MAX_TOKENS, "inconclusive": Reason.UNRECORDED}


def gate_headline(gate: Gate) -> str:
    return headline_html(_ICONS[gate.verdict], gate.summary, " ".join(gate.notes))


def faults_table(gate: Gate) -> str:
    counts = gate.fault_counts
    rows = [[fault.capitalize(), f"{old:,}", f"{new:,}"] for fault, (old, new) in counts.items()]
    columns = [f"Of {len(gate.pairs):,} answers", *(request.label for request in gate.request)]
    return table_html(columns, rows, [new > old for old, new in counts.values()]) if gate.pairs else ""


def gate_overview(gate: Gate) -> str:
    notes = map(note_html, problems(gate.batches))
    return "".join([gate_headline(gate), *notes, faults_table(gate), *map(finding_html, gate.new_errors)])
