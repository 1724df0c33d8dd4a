import json
import subprocess
import sys

from inspector.tutorial.example_call import example_call
from tests.helpers import ROOT


def test_stdin_is_explained_without_the_heavy_libraries():
    code = "import atexit, sys, inspector.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    command = [sys.executable, "-c", code, "explain", "-", "--json"]
    done = subprocess.run(command, input=example_call(), cwd=ROOT, capture_output=True, text=True, check=True)
    report, modules = done.stdout.splitlines()
    assert (json.loads(report)["outcome"], json.loads(report)["findings"][0]["code"]) == ("max_tokens", "cut_off")
    assert not {"torch", "transformers", "openai", "numpy", "pandas", "pyarrow", "plotly"} & set(modules.split())


def test_a_response_and_its_request_are_explained_saved_and_shown_again(run, tmp_path):
    command, response = example_call().split("\n\n")
    (tmp_path / "request").write_text(command)
    (tmp_path / "response").write_text(response)
    first = run("explain", tmp_path / "response", "--request", tmp_path / "request", "--save", tmp_path / "it.json")
    assert (first.status, "Corrected request" in first.out) == (0, True)
    assert run("show", tmp_path / "it.json").out == first.out
    assert "cut_off" not in run("explain", tmp_path / "response", "--ignore", "cut_off").out


def test_a_failed_call_exits_with_1_and_bad_input_with_2(run, tmp_path):
    (tmp_path / "failed").write_text(json.dumps({"error": {"message": "Over\x1b[2Jloaded"}}))
    failed = run("explain", tmp_path / "failed")
    assert (failed.status, "\x1b" in failed.out) == (1, False)
    assert run("explain", tmp_path / "absent").status == run("explain", "-", "--request", "-").status == 2
