import json

from tests.helpers import EOS, scripted


def test_a_run_is_named_listed_replayed_exported_and_deleted(run, tmp_path, monkeypatch):
    monkeypatch.setenv("STOP_INSPECTOR_DATA", str(tmp_path))
    scripted(["a", "b", EOS]).save(tmp_path / "run.json")
    assert "Saved as run" in run("replay", tmp_path / "run.json", "--name", "[b]mine\x1b").err
    assert r"[b]mine\x1b" in run("runs").out
    (listed,) = json.loads(run("runs", "--json").out)["runs"]
    replayed = run("replay", listed["id"], "--stop", "b", "--json", "--save", tmp_path / "run.html")
    assert json.loads(replayed.out)["ending"]["text"] == "a"
    assert (tmp_path / "run.html").read_text().startswith("<!doctype html>")
    assert "No runs" in run("runs", "--delete", listed["id"]).out
    assert run("replay", listed["id"]).status == 2


def test_a_list_of_models_without_sharing_is_refused(run):
    result = run("--model", "gpt2")
    assert (result.status, "need --share" in result.err) == (2, True)
