import ast
import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from inspector import Finding, InspectorError
from inspector.cli.findings import findings
from inspector.findings import rules
from inspector.findings.registry import all_rules, rule_named, without
from inspector.findings.rule import Rule
from tests.findings.findings_page import COMMAND, PAGE, page
from tests.helpers import ROOT

DECLARED = {name: rule for name, rule in vars(rules).items() if isinstance(rule, Rule)}


def nodes_under(folder):
    return [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))]


def command(*arguments):
    app = typer.Typer()
    app.command()(findings)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_each_rule_is_named_after_its_code():
    assert [name.lower() for name in DECLARED] == [rule.code for rule in all_rules()]


@pytest.mark.parametrize("subject", ["trace", "model", "dataset"])
def test_every_rule_is_raised_in_the_folder_of_what_it_reads(subject):
    nodes = nodes_under(ROOT / "inspector" / "findings" / subject)
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr in DECLARED}
    assert used == {name for name, rule in DECLARED.items() if subject in rule.reads}


def test_no_finding_is_built_from_a_string():
    calls = [node for node in nodes_under(ROOT / "inspector") if isinstance(node, ast.Call)]
    assert [ast.unparse(call) for call in calls if ast.unparse(call.func) == "Finding"] == []
    with pytest.raises(InspectorError, match="no finding called"):
        Finding("made_up", "note", "", "", "")


def test_a_finding_has_only_a_severity_that_its_rule_declares():
    assert Finding.of(rules.EOS_HELD_BACK, "", "", "").severity == "warning"
    assert Finding.of(rules.EOS_HELD_BACK, "", "", "", severity="note").severity == "note"
    with pytest.raises(ValueError, match="does not declare"):
        Finding.of(rules.EOS_HELD_BACK, "", "", "", severity="error")


@pytest.mark.parametrize("typed", ["cutoff", "cut-off", "CUT_OFF"])
def test_a_mistyped_code_gets_a_suggestion(typed):
    with pytest.raises(InspectorError, match="Did you mean cut_off"):
        rule_named(typed)
    with pytest.raises(InspectorError, match="Did you mean cut_off"):
        without([], [typed])


def test_the_manual_has_the_registrys_tables():
    assert PAGE.read_text("utf-8") == page(), f"Run {COMMAND}"


def test_the_command_lists_and_explains():
    listing = command()
    assert [rule.code for rule in all_rules() if rule.code not in listing] == []
    assert len(json.loads(command("--json"))["findings"]) == len(DECLARED)
    [rule] = json.loads(command("bos_twice", "--json"))["findings"]
    assert (rule["code"], rule["severity"], rule["reads"]) == ("bos_twice", "warning", ["trace", "model"])
    assert "error if over 5% of rows are cut" in command("eos_truncated")


def test_rules_and_stored_results_need_no_model_library():
    modules = ("findings.registry", "cli.findings", "analysis.check_model", "analysis.audit.audit_report")
    imports = ", ".join(f"inspector.{module}" for module in modules)
    program = f"import sys, {imports}; print(*{{'torch', 'transformers', 'streamlit'}} & sys.modules.keys())"
    loaded = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == []
