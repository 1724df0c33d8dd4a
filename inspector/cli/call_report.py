"""An explained call, written for a terminal."""

from inspector.analysis.explanation import Explanation
from inspector.calls.verdict import evidence, facts_line
from inspector.cli.analysis_report import print_findings
from inspector.cli.terminal import print_line
from inspector.common.wording import one_line
from inspector.render.call_view import call_sections, choice_verdict, corrected_json, correction_note, reason_of
from inspector.render.ending_styles import STYLES


def print_explanation(explanation: Explanation) -> None:
    for choice in explanation.choices:
        call, style = choice.call, STYLES[reason_of(choice.call)]
        print_line(f"{style.icon} {choice_verdict(call)}", f"bold {style.colour}")
        for line in filter(None, [facts_line(call), *evidence(call)]):
            print_line(f"  {one_line(line)}", "dim")
        for section in call_sections(call):
            print_line(f"\n{one_line(section.title)}", "bold")
            print_line(section.text or section.when_empty, "" if section.text else "dim")
        print_line("")
        print_findings(choice.findings)
    if explanation.corrected_request is not None:
        print_line("Corrected request", "bold")
        print_line(corrected_json(explanation))
    if note := correction_note(explanation):
        print_line(note, "dim")
