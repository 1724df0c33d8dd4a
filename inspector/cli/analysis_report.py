"""Findings, sweeps, engines and settings, written for a terminal."""

from collections.abc import Sequence

from rich.padding import Padding
from rich.text import Text

from inspector.analysis.bias_sweep import BiasSweep
from inspector.analysis.compare_engines import ASSUMPTION, EngineResult
from inspector.analysis.engine_settings import Snippet
from inspector.analysis.sweep import SweepRow
from inspector.cli.terminal import output, plain_table
from inspector.common.wording import inert, one_line, tail
from inspector.findings.finding import Finding
from inspector.findings.trace.fix_trial import FixTrial
from inspector.render.ending_styles import STYLES

_COLOURS = {"error": "red", "warning": "yellow", "note": "dim"}


def print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        severity = (f"{finding.severity}: ", f"bold {_COLOURS[finding.severity]}")
        output.print(Text.assemble(severity, (inert(finding.title), "bold"), (f" [{finding.code}]", "dim")))
        lines = [finding.evidence, finding.remedy]
        if fix := finding.fix:
            lines.append(
                f"Fix, replayed. {fix.label}: {fix.outcome}" if fix.outcome else f"Fix, not tried. {fix.label}."
            )
        output.print(Padding(Text(inert("\n".join(lines))), (0, 0, 1, 2), expand=False))


def print_trials(trials: Sequence[FixTrial]) -> None:
    for trial in trials:
        output.print(Text(inert(f"{'✓' if trial.cured else '✗'} {trial.sentence}\n")))


def print_sweep(rows: Sequence[SweepRow]) -> None:
    table = plain_table("stop sequences", ">max_tokens cuts it up to", "with more")
    for row in rows:
        style = STYLES[row.ending.reason]
        table.add_row(row.label, f"{row.cut_up_to:,}", Text(f"{style.icon} {row.outcome}", style.colour))
    output.print(table)


def print_bias_sweep(swept: BiasSweep) -> None:
    output.print(Text(inert(swept.sentence), "bold"), soft_wrap=True)
    table = plain_table("eos_bias", "ending", "text")
    for row in swept.rows:
        style = STYLES[row.ending.reason]
        table.add_row(row.label, Text(f"{style.icon} {row.outcome}", style.colour), Text(row.last_words))
    output.print(table)


def print_engines(results: Sequence[EngineResult]) -> None:
    table = plain_table("engine", "text", ">tokens", "reports", "difference")
    for result in results:
        cells = (one_line(tail(result.ending.text, 28)), str(result.ending.tokens), result.reports)
        table.add_row(result.engine, *cells, result.cause or "none", style="yellow" if result.cause else None)
    output.print(table)
    output.print(Text(ASSUMPTION + "\n", "dim"))


def print_snippet(snippet: Snippet) -> None:
    output.print(Text(inert(snippet.code)), soft_wrap=True)
    for caveat in snippet.caveats:
        output.print(Text(inert(caveat), "dim"))
