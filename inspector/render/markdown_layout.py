"""The one shape of a report to paste: the verdict, the table, the worst examples and the command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inspector.calls.key_removal import without_keys
from inspector.findings.finding import Finding, by_severity
from inspector.render import markdown_text as md
from inspector.render.command_lines import Script
from inspector.trace.result import Result, Status

MOST_EXAMPLES, MOST_ROWS = 3, 20
_MOST_FINDINGS, _MOST_NOTES = 5, 8
_LONGEST_EXAMPLE, _LONGEST_SENTENCE = 240, 1_000
_PARTIAL = {
    Status.CANCELLED: "This result is partial: the run was stopped before it was done.",
    Status.FAILED: "This result is partial: the run failed.",
    Status.UNKNOWN: "This result may be partial: its file does not say whether the run was done.",
}


class Example(NamedTuple):
    caption: str
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """Everything in it is plain text. Only `written` knows Markdown, so no kind of result can let any through."""

    title: str
    verdict: str
    script: Script
    notes: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    """The headings, then the rows."""
    findings: Sequence[Finding] = ()
    examples: Sequence[Example] = field(default_factory=list)
    """The worst first."""


def written(report: Report, result: Result) -> str:
    parts = [f"### {_sentence(report.title)}"]
    if result.status is not Status.WHOLE:
        parts.append("> " + _sentence(f"{_PARTIAL[result.status]} {result.problem or ''}"))
    parts.append(f"**{_sentence(report.verdict)}**")
    notes = list(filter(None, report.notes))
    parts += [*map(_sentence, notes[:_MOST_NOTES]), _more(len(notes) - _MOST_NOTES, "notes")]
    if len(report.table) > 1:
        parts += [md.table(report.table[: MOST_ROWS + 1]), _more(len(report.table) - 1 - MOST_ROWS, "rows")]
    findings = by_severity(report.findings)
    parts += ["\n".join(map(_finding, findings[:_MOST_FINDINGS])), _more(len(findings) - _MOST_FINDINGS, "findings")]
    for caption, text in report.examples:
        parts += [_sentence(caption), md.block(_excerpt(text, _LONGEST_EXAMPLE)) if text else ""]
    if report.script.lines:
        parts += ["To reproduce it:", md.block("\n".join(report.script.lines), "bash")]
    parts.append(" ".join(map(_sentence, report.script.caveats)))
    return "\n\n".join(filter(None, parts)) + "\n"


def _finding(finding: Finding) -> str:
    sentences = " ".join(map(_sentence, (finding.title, finding.evidence, finding.remedy)))
    return f"- **{finding.severity.capitalize()}** {md.code(finding.code)}: {sentences}"


def _more(left_out: int, things: str) -> str:
    return f"The full result has more {things}: {left_out:,}." if left_out > 0 else ""


def _sentence(text: str) -> str:
    return md.inline(_excerpt(text, _LONGEST_SENTENCE))


def _excerpt(text: str, longest: int) -> str:
    """Mostly the end, which is where an output goes wrong."""
    text, start = without_keys(text), longest // 3
    return text if len(text) <= longest else f"{text[:start]} […] {text[start - longest :]}"
