"""docs/findings.md, generated from the registry. Run this module to rewrite it."""

from inspector.findings.registry import all_rules
from tests.helpers import ROOT

PAGE = ROOT / "docs" / "findings.md"
COMMAND = ".venv/bin/python -m tests.findings.findings_page"
HEADINGS = {"trace": "Traces", "call": "Logged calls", "model": "Model checks", "dataset": "Training data audits"}
INTRODUCTION = """\
# Findings

A healthy run has no errors or warnings. Each finding has a `code`, `severity`, `title`, `evidence`, `remedy`,
perhaps a `step`, and perhaps a `fix` whose `settings` are arguments for `trace`. A fix is offered only if the model
or [server](servers.md) that made the trace can carry it out. Where a replay can tell, the fix's `outcome` says how the
output then ends, and a fix that loses part of the answer or raises an error is left out.

`stop-inspector findings` lists the codes, and `stop-inspector findings CODE` explains one. `--ignore CODE` silences
one, as does `ignore=[CODE]` for `diagnose`, `check` and `audit`. An ignored error does not set the exit status.
"""
ADDING_A_RULE = f"""\
## Adding a rule

1. Declare it in `inspector/findings/rules.py`.
2. Raise it with `Finding.of` in `trace/`, `call/`, `model/` or `dataset/` beside that file, by what it reads.
3. Regenerate this page: `{COMMAND}`
"""


def table(subject):
    rows = [("Code", "Severity", "Raised when", "Why it matters", "How to fix it"), ("---",) * 5]
    for rule in all_rules():
        if subject in rule.reads:
            rows.append((f"`{rule.code}`", rule.severity_in_words, rule.detects[subject], rule.why, rule.remedy))
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows)


def page():
    sections = [f"## {heading}\n\n{table(subject)}" for subject, heading in HEADINGS.items()]
    return "\n".join([INTRODUCTION, *sections, ADDING_A_RULE])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
