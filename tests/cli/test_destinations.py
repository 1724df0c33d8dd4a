"""Saving by name and to files, exit statuses, and never replacing a good file with nothing."""

import json
import os
import subprocess
import sys

import pytest

from inspector.backends.local.local_backend import LocalBackend
from tests.helpers import EOS, ROOT, scripted

PROGRAM = [sys.executable, "-c", "from inspector.cli.main import main; main()"]


@pytest.fixture
def interrupt_after(monkeypatch):
    def arrange(steps):
        generate = LocalBackend.generate

        def interrupted(backend, rows):
            running = generate(backend, rows)
            while len(rows[0].steps) < steps:
                yield next(running)
            raise KeyboardInterrupt

        monkeypatch.setattr(LocalBackend, "generate", interrupted)

    return arrange


@pytest.fixture
def commands(tiny_folder):
    return {"trace": [tiny_folder, "ab"], "compare": [tiny_folder], "forecast": [tiny_folder, "ab", "--samples", 4]}


@pytest.mark.parametrize("command", ["compare", "forecast", "check", "audit"])
def test_every_command_keeps_its_result_by_name(run, commands, tiny_folder, tmp_path, monkeypatch, command):
    monkeypatch.setenv("STOP_INSPECTOR_DATA", str(tmp_path))
    (tmp_path / "data.jsonl").write_text('{"text": "ab"}')
    others = {"check": [tiny_folder], "audit": [tmp_path / "data.jsonl", "--tokenizer", tiny_folder]}
    arguments = others.get(command) or [*commands[command], "--max-tokens", 2]
    made = json.loads(run(command, *arguments, "--name", "mine", "--json").out)
    (listed,) = json.loads(run("runs", "--json").out)["runs"]
    assert (json.loads(run("show", listed["id"], "--json").out), made["status"]) == (made, "whole")
    assert "not a saved trace" in run("replay", listed["id"]).err


@pytest.mark.parametrize("command", ["trace", "compare", "forecast"])
def test_an_interrupted_run_says_so_first_and_exits_with_130(run, commands, interrupt_after, tmp_path, command):
    interrupt_after(2)
    result = run(command, *commands[command], "--max-tokens", 9, "--save", tmp_path / "it.json")
    assert result.out.startswith("○ The run was cancelled" if command == "trace" else "Partial result")
    assert (result.status, json.loads((tmp_path / "it.json").read_text())["status"]) == (130, "cancelled")
    assert command == "trace" or "%" not in result.out


@pytest.mark.parametrize("command", ["trace", "compare", "forecast"])
def test_a_run_that_produced_nothing_replaces_no_file(run, commands, interrupt_after, tmp_path, command):
    (good := tmp_path / "good.csv").write_text("good")
    assert run(command, "./typo", *commands[command][1:], "--save", good).status == 2
    interrupt_after(0)
    assert (run(command, *commands[command], "--save", good).status, good.read_text()) == (130, "good")


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--save", "no/such/folder.json", "Cannot write"),
        ("--save", "run.xlsx", "must end in .json"),
        ("--save", ".", "is a folder"),
        ("--name", " ", "Give the run a name"),
        ("--ignore", "cutoff", "cut_off"),
    ],
)
def test_a_bad_option_is_refused_before_the_model_is_looked_for(run, option, value, cause):
    result = run("trace", "./typo", "Hi", option, value)
    assert (result.status, cause in result.err) == (2, True)


def test_an_ignored_finding_is_left_out_and_no_longer_fails_a_check(run, tiny_folder, tmp_path):
    scripted(["a", "b"], max_tokens=1).save(tmp_path / "run.json")
    shown = [run("replay", tmp_path / "run.json", *ignore).out for ignore in ([], ["--ignore", "cut_off"])]
    assert ["[cut_off]" in it for it in shown] == [True, False]
    (tmp_path / "data.jsonl").write_text('{"text": "ab"}')
    audit = ["audit", tmp_path / "data.jsonl", "--tokenizer", tiny_folder, "--no-append-eos"]
    assert [run(*audit, *ignore).status for ignore in ([], ["--ignore", "eos_missing"])] == [1, 0]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_or_a_full_disk_gives_no_traceback_and_loses_nothing(tmp_path, form):
    scripted(["a", EOS]).save(tmp_path / "run.json")
    reader, closed = os.pipe()
    os.close(reader)
    for status, stdout in ((0, closed), (2, os.open("/dev/full", os.O_WRONLY))):
        command = [*PROGRAM, "replay", tmp_path / "run.json", "--save", tmp_path / f"{status}.json", *form]
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, cwd=ROOT, text=True)
        os.close(stdout)
        assert (result.returncode, (tmp_path / f"{status}.json").exists()) == (status, True)
        assert result.stderr == ("Error: The output cannot be written: No space left on device.\n" if status else "")
