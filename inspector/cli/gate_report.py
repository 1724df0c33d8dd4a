"""A gate's verdict, written for a terminal."""

from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.missing_rows import problems
from inspector.cli.analysis_report import print_findings
from inspector.cli.terminal import output, plain_table, print_line
from inspector.common.wording import one_line, quote

_COLOURS = {"pass": "green", "regressed": "red", "inconclusive": "yellow"}
_LISTED_PROMPTS = 20


def print_gate(gate: Gate) -> None:
    print_line(gate.summary, f"bold {_COLOURS[gate.verdict]}")
    for note in [*gate.notes, *problems([batch for batch in gate.batches if not batch.problem])]:
        print_line(note, "dim")
    if gate.pairs:
        faults = plain_table(f"of {len(gate.pairs):,} answers", ">baseline", ">candidate")
        for fault, counts in gate.fault_counts.items():
            faults.add_row(fault, *(f"{number:,}" for number in counts))
        output.print(faults)
    print_findings(gate.new_errors)
    if gate.changed:
        changed = plain_table(">#", "prompt", "change", "baseline", "candidate", ">parts at step")
        for pair in gate.changed[:_LISTED_PROMPTS]:
            cells = (
                quote(gate.prompt_of(pair), 32),
                pair.change,
                pair.baseline.description,
                pair.candidate.description,
            )
            changed.add_row(str(pair.index + 1), *map(one_line, cells), str(pair.parted_at))
        output.print(changed)
    if len(gate.changed) > _LISTED_PROMPTS:
        print_line(f"And {len(gate.changed) - _LISTED_PROMPTS:,} more. --json and --save list them all.", "dim")
