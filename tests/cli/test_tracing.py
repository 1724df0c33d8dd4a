import json
import os
import subprocess
import sys

import pytest

from tests.helpers import EOS, INSTRUCT, ROOT, scripted


@pytest.fixture
def saved(hello, tmp_path):
    hello.save(tmp_path / "run.json")
    return tmp_path / "run.json"


def test_trace_prints_the_verdict_and_saves(run, tmp_path):
    result = run("trace", INSTRUCT, "Say hello.", "--save", tmp_path / "run.json")
    assert result.status == 0
    assert result.out.startswith("● The model ended its turn with <|im_end|> after 24 tokens.")
    assert "2,140" in result.out
    assert json.loads((tmp_path / "run.json").read_text())["ending"]["tokens"] == 24


def test_options_reach_the_model(run, tiny, tiny_folder):
    options = "--raw --max-tokens 9 --temperature 0.7 --top-k 20 --seed 5 --alternatives 3 --overrun 2 --stop-token 7"
    document = json.loads(run("trace", tiny_folder, "ab", *options.split(), "--json").out)
    expected = tiny.trace("ab", max_tokens=9, temperature=0.7, top_k=20, seed=5, overrun=2, stop_tokens=[7])
    assert [step["token_id"] for step in document["steps"]] == [step.token_id for step in expected.steps]
    assert (len(document["steps"][0]["top"]), document["ending"]["text"]) == (3, expected.ending.text)


def test_earlier_messages_come_before_the_prompt(run, tmp_path):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]')
    options = ["--system", "S", "--messages", tmp_path / "chat.json", "--max-tokens", 1, "--json"]
    messages = json.loads(run("trace", INSTRUCT, "C", *options).out)["prompt"]["messages"]
    assert [message["content"] for message in messages] == ["S", "A", "B", "C"]


def test_replay_reads_escapes_and_keeps_spaces(run, saved):
    assert json.loads(run("replay", saved, "--stop", " here", "--json").out)["ending"]["text"] == "Hello! I'm"
    ending = json.loads(run("replay", saved, "--no-stop-tokens", "--stop", r"\n", "--json").out)["ending"]
    assert (ending["matched"], ending["tokens"]) == ("\n", 25)


def test_output_cannot_act_on_the_terminal(run, tmp_path):
    scripted(["[bold]a[/]", ":smile:", "\x1b[2J", EOS, "\x07"]).save(tmp_path / "run.json")
    printed = run("replay", tmp_path / "run.json").out
    assert r"[bold]a[/]:smile:\x1b[2J" in printed
    assert not {"\x1b", "\x07"} & set(printed)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "missing.json"], "Cannot read missing.json"),
        (["replay", __file__], "damaged"),
        (["trace", "./missing/model", "Hi"], "no folder"),
        (["trace", INSTRUCT, "Hi", "--template-args", "{"], "--template-args is not valid JSON"),
        (["trace", INSTRUCT, "Hi", "--max-tokens", "many"], "--max-tokens"),
    ],
)
def test_bad_input_exits_with_2(run, arguments, cause):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_replay_imports_no_heavy_library(saved):
    code = "import atexit, sys, inspector.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    printed = subprocess.run([sys.executable, "-c", code, "replay", saved], cwd=ROOT, capture_output=True, text=True)
    assert "ended its turn" in printed.stdout
    assert not {"torch", "transformers", "streamlit", "pandas"} & set(printed.stdout.split())


def test_replay_shows_findings_sweep_engines_and_settings(run, saved):
    options = ["--stop", "what's", "--stop", "mind", "--engine", "transformers", "--sweep", "--engines"]
    options += ["--settings-for", "vllm"]
    document = json.loads(run("replay", saved, *options, "--json").out)
    assert document["ending"]["text"].endswith("your mind")
    assert [finding["code"] for finding in document["findings"]] == ["stop_nearly_matched"]
    assert (len(document["sweep"]), len(document["engines"])) == (4, 6)
    printed = run("replay", saved, *options).out
    assert all(part in printed for part in ("[stop_nearly_matched]", "all together", "sglang", "SamplingParams("))


def test_a_saved_trace_can_be_extended_and_branched(run, tmp_path):
    path = tmp_path / "run.json"
    assert "needed 20 more tokens" in run("trace", INSTRUCT, "Say hello.", "--max-tokens", 4, "--run-on", 50).out
    run("trace", INSTRUCT, "Say hello.", "--max-tokens", 4, "--save", path)
    assert "after 24 tokens" in run("extend", path, "--max-tokens", 50).out
    assert "forced stop token" in run("branch", path, "--step", 2, "--token", "<|im_end|>").out


def test_an_ascii_terminal_gets_escapes(saved):
    command = [sys.executable, "-c", "from inspector.cli.main import main; main()", "replay", saved]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, cwd=ROOT)
    assert printed.startswith(rb"\u25cf The model ended its turn")
