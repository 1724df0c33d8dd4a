"""Reports to paste: each one's command is run, and must give the same report."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import inspector
from inspector.analysis.compare_models import Comparison
from inspector.api.result_kinds import KINDS
from inspector.render.markdown_reports import report_of
from inspector.trace.result import Result, Status
from tests.helpers import EOS, GPT2, scripted
from tests.logs.rows import cut, row, write_log

SHORTENED = re.compile(r"\s*Files and folders are named without their full paths\.")
AWKWARD = "-a 'b' \"$c\"\n`d` | @e!"


def commands(report):
    """Each line's arguments, as bash splits them."""
    lines = re.search(r"(`{3,})bash\n(.*)\n\1", report, re.DOTALL)[2].split("\n")
    printed = [subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"]) for line in lines]
    return [it.decode().split("\0")[1:-1] for it in printed]


@pytest.fixture
def model(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / tiny_folder.name).symlink_to(tiny_folder)
    return tiny_folder.name


@pytest.fixture
def again(run, model, tmp_path):
    def run_again(report):
        *first, last = commands(report)
        for arguments in first:
            run(*arguments)
        outcome = run(last[0], "--report" if last[0] == "check" else "--save", "again.md", *last[1:])
        assert outcome.status != 2, outcome.err
        return (tmp_path / "again.md").read_text()

    return run_again


SAMPLED = ["--temperature", 0.7, "--top-k", 9, "--top-p", 0.9, "--min-p", 0.01, "--repetition-penalty", 1.2]
BRAKES = ["--max-tokens", 5, "--stop", r"\n\\n", "--stop", "-x", "--stop-token", 7, "--raw"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["trace", *SAMPLED, *BRAKES, "--min-tokens", 2, "--overrun", 2, "--alternatives", 3, "--", "MODEL", AWKWARD],
        ["trace", "MODEL", "ab", "--no-stop-tokens", "--no-speedups", "--dtype", "float32", "--max-tokens", 3],
        ["compare", "MODEL", "MODEL", "--prompt", AWKWARD, *SAMPLED, *BRAKES, "--seed", 0],
        ["compare", "MODEL", "--prompts", "prompts.txt", "--max-tokens", 3],
        ["compare", "MODEL", "--prompt", "ab", "--answer", "c d"],
        ["compare", "MODEL", "--answers", "data.jsonl"],
        ["forecast", "MODEL", "ab", "--samples", 3, "--limit", 2, *BRAKES],
        ["forecast", "MODEL", "--prompts", "prompts.txt", "--temperature", 0, "--max-tokens", 3],
        ["gate", "MODEL", "--baseline", "MODEL", "--prompts", "prompts.txt", "--margin", 0.5, *SAMPLED, *BRAKES],
        ["audit", "data.jsonl", "--tokenizer", GPT2, "--max-length", 2, "--no-append-eos", "--column", "text=prompt"],
        ["track", "run", "--answers", "data.jsonl", "--base", "MODEL", "--raw", "--dtype", "float32"],
        ["logs", "log.jsonl", "--by", "model", "--max-tokens", 10, "--stop", r"\n"],
        ["explain", "response.json"],
        ["check", "MODEL"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_reports_command_gives_the_same_result(run, again, model, tmp_path, arguments):
    (tmp_path / "prompts.txt").write_text("ab\ncd\n")
    (tmp_path / "data.jsonl").write_text('{"prompt": "a b c", "completion": "d"}\n{"prompt": "b", "completion": "e"}')
    (tmp_path / "response.json").write_text(json.dumps(cut()["response"]))
    shutil.copytree(tmp_path / model, tmp_path / "run" / "checkpoint-2")
    write_log(tmp_path / "log.jsonl", [row(), cut()])
    command, *rest = (model if it == "MODEL" else it for it in arguments)
    assert run(command, "--report" if command == "check" else "--save", "first.md", *rest).status != 2
    report = (tmp_path / "first.md").read_text()
    assert again(report) == report
    assert str(tmp_path) not in report


def test_a_branch_and_a_scored_answer_are_made_again(again, tiny, tiny_folder):
    branch = tiny.branch(tiny.branch(tiny.trace("ab", max_tokens=6), 1, 9), 3, forbid_eos=True)
    assert str(tiny_folder) not in branch.markdown()
    assert SHORTENED.sub("", again(branch.markdown())) == SHORTENED.sub("", branch.markdown())
    scored = tiny.score("ab", "c d")
    assert inspector.readiness(scored).sentence.rpartition("EOS has")[2] in again(scored.markdown())


def test_models_with_their_own_settings_get_a_command_each(tiny):
    batches = [inspector.compare([tiny], "ab", max_tokens=2, temperature=it, seed=1).batches[0] for it in (0, 1)]
    assert ["--temperature" in line for line in commands(Comparison.of(batches).markdown())] == [False, True]


def test_what_cannot_go_on_a_command_line_is_said(tiny):
    assert "These prompts cannot go on a command line" in inspector.compare([tiny], ["a", "b"], max_tokens=1).markdown()
    assert "given as token ids" in tiny.trace([5, 6], max_tokens=1).markdown()
    assert "TEXT stands for text that does not fit" in scripted([EOS], "a" * 3_000).markdown()
    trace = scripted(["a", EOS], "b")
    held = replace(trace.model, capabilities=replace(trace.model.capabilities, reloads=False))
    report = replace(trace, model=held).markdown()
    assert ("no command can load it" in report, "stop-inspector" in report) == (True, False)


def test_keys_are_left_out():
    key = "sk-" + "a1" * 12
    trace = replace(scripted([f"Use {key}", EOS], f"Is {key} mine?"), extra_body={"x": {"api_key": "hunter2-hunter2"}})
    assert not re.search("a1a1|hunter2", trace.markdown())


@pytest.mark.parametrize("status", Status)
def test_a_partial_result_says_so(status):
    assert ("partial" in replace(scripted(["a"], "b"), status=status).markdown()) == (status is not Status.WHOLE)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_has_a_report(kind):
    assert report_of.dispatch(KINDS[kind].type) is not report_of.dispatch(Result)
