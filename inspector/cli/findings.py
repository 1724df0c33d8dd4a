"""The `findings` command: list the rules, or explain one."""

from dataclasses import asdict
from typing import Annotated

from rich.text import Text
from typer import Argument

from inspector.cli.options import Json
from inspector.cli.terminal import output, plain_table, print_json
from inspector.findings.registry import all_rules, rule_named
from inspector.findings.rule import Rule


def findings(
    code: Annotated[str | None, Argument(metavar="[CODE]", help="The finding to explain.")] = None,
    json: Json = False,
) -> None:
    """List the findings that traces, logs, checks and audits can raise, or explain one."""
    rules = all_rules() if code is None else [rule_named(code)]
    if json:
        print_json({"findings": [asdict(rule) | {"reads": rule.reads} for rule in rules]})
    elif code is None:
        _print_list(rules)
    else:
        _print_explanation(rules[0])


def _print_list(rules: list[Rule]) -> None:
    table = plain_table("code", "severity", "reads", "raised when")
    table.columns[0].no_wrap = True  # a code is there to be copied
    for rule in rules:
        table.add_row(rule.code, rule.severity, "\n".join(rule.reads), "\n".join(rule.detects.values()))
    output.print(table)
    output.print(Text("`stop-inspector findings CODE` explains one, and --ignore CODE silences it.", "dim"))


def _print_explanation(rule: Rule) -> None:
    output.print(Text(rule.code, "bold"))
    parts = {
        "Severity": rule.severity_in_words,
        **{f"Raised for a {subject}": condition for subject, condition in rule.detects.items()},
        "Why it matters": rule.why,
        "How to fix it": rule.remedy,
    }
    for heading, text in parts.items():
        output.print(Text.assemble((f"{heading}: ", "bold"), text))
