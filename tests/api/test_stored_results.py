import gc
import json
import shutil
import sqlite3
import subprocess
import sys
import weakref
import zlib
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError, SavedRuns
from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import KINDS, kind_of
from inspector.backends.local.local_backend import LocalBackend
from inspector.storage import result_file
from inspector.trace.request import Edit
from inspector.tutorial.example_call import example_call
from inspector.tutorial.example_dataset import EXAMPLE_FILE
from tests.helpers import INSTRUCT, ROOT
from tests.storage.older_files import with_keys_of

RELEASED = ROOT / "tests" / "storage" / "released"


@pytest.fixture(scope="module")
def results(tiny, tiny_folder):
    return {
        "trace": tiny.trace("ab", max_tokens=2, alternatives=1),
        "comparison": inspector.compare([tiny, "./none"], ["ab", "é" * 200, "cd"], max_tokens=2, alternatives=1),
        "forecast": tiny.forecast("ab", samples=2, max_tokens=2, alternatives=1),
        "gate": inspector.gate(tiny, tiny, ["ab", "cd"], max_tokens=2, alternatives=1),
        "tracking": inspector.track(tiny_folder, [("ab", "cd"), ("cd", "ab")], base=tiny_folder),
        "suggestion": inspector.suggest(tiny, ["ab", "cd", "ef", "gh"], max_tokens=4, alternatives=1),
        "check": inspector.check(INSTRUCT),
        "audit": inspector.audit(EXAMPLE_FILE, INSTRUCT, 64),
        "explanation": inspector.explain(example_call()),
        "log": inspector.read_logs(ROOT / "inspector" / "tutorial" / "example_log.jsonl.gz", by="feature", stop="."),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_saved_reopened_and_exported(results, kind, tmp_path):
    result, store = results[kind], SavedRuns(tmp_path)
    for ending in ("json", "csv", "html"):
        result.save(tmp_path / f"it.{ending}")
    assert inspector.open_result(tmp_path / "it.json") == store.open(store.save(result, "it")) == result
    (listed,) = store.list()
    assert (listed.kind, (tmp_path / "it.html").read_text().startswith("<!doctype html>")) == (kind, True)
    assert (tmp_path / "it.csv").read_bytes().count(b"\r\n") > 1

    code = "import atexit, sys, inspector.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    command = [sys.executable, "-c", code, "show", tmp_path / "it.json"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert (listed.verdict in shown, {"torch", "transformers"} & set(shown.splitlines()[-1].split())) == (True, set())


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_opens_without_fields_that_have_defaults_and_with_unknown_ones(results, kind):
    document = json.loads(result_json(results[kind]))
    fields = document.get("result", document)
    del fields["status"], fields["problem"]
    fields["added_later"] = 1
    assert kind_of(opened := parse_result(json.dumps(document).encode(), "it")).name == kind
    assert opened.request == results[kind].request


@pytest.mark.parametrize("kind", ["comparison", "forecast", "tracking", "suggestion", "check", "audit"])
@settings(max_examples=150)
@given(data=st.data())
def test_any_changed_value_is_refused_or_leaves_a_usable_result(results, kind, data):
    document = json.loads(result_json(results[kind]))
    node = document["result"]
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, -1, 0, 10**30, "", "whole", [], {}, [[]], True]))
    with suppress(InspectorError):
        result = parse_result(json.dumps(document).encode(), "it")
        assert KINDS[kind].html(result) and KINDS[kind].csv(result) and result_json(result)


def test_one_kind_is_not_taken_for_another(results, tmp_path):
    results["forecast"].save(tmp_path / "it.json")
    with pytest.raises(InspectorError, match="is a saved forecast, not a saved trace"):
        inspector.open_trace(tmp_path / "it.json")


def test_the_first_releases_database_opens_whole(results, tmp_path):
    shutil.copy(RELEASED / "runs-v1.sqlite", tmp_path / "runs.sqlite")
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        rows = database.execute(
            "SELECT id, name, saved_at, model, verdict, trace FROM runs ORDER BY rowid DESC"
        ).fetchall()
    store = SavedRuns(tmp_path)
    assert [run[:5] for run in store.list()] == [row[:5] for row in rows]
    assert [run.name for run in SavedRuns(tmp_path, "a-visitor").list() if run.deletable] == ["a dropped stream"]
    for run_id, *_, content in rows:
        stored, written = json.loads(zlib.decompress(content)), json.loads(result_json(store.open(run_id)))
        assert with_keys_of(stored, written) == stored

    dropped, branch = (store.open(row[0]) for row in rows)
    assert (dropped.status, dropped.model.capabilities.continues) == ("unknown", False)
    assert [finding.code for finding in inspector.diagnose(dropped)] == ["run_unfinished"]
    request = branch.request
    assert (request.model.dtype, request.edits, request.prompt[2]["tool_call_id"]) == ("bfloat16", (Edit(2),), "1")
    assert store.open(store.save(results["check"], "new")) == results["check"]


def test_compare_holds_one_model_at_a_time(tiny_folder, monkeypatch):
    networks, alive, build = [], [], LocalBackend.__init__

    def counting(backend, *arguments, **options):
        build(backend, *arguments, **options)
        networks.append(weakref.ref(backend.network))
        alive.append(sum(network() is not None for network in networks))

    monkeypatch.setattr(LocalBackend, "__init__", counting)
    gc.disable()
    try:
        inspector.compare([tiny_folder] * 3, ["ab", "é" * 200], max_tokens=3)
    finally:
        gc.enable()
    assert alive == [1, 1, 1]


@pytest.mark.parametrize("ending", ["csv", "html"])
def test_an_export_holds_no_absolute_path(results, tiny_folder, tmp_path, ending):
    for result in (
        results["trace"],
        results["comparison"],
        results["forecast"],
        results["tracking"],
        inspector.check(tiny_folder),
    ):
        result.save(tmp_path / f"it.{ending}")
        exported = (tmp_path / f"it.{ending}").read_text()
        assert str(tiny_folder.parent) not in exported
        assert ending == "csv" or tiny_folder.name in exported


def test_what_would_not_open_is_not_written(results, tmp_path, monkeypatch):
    monkeypatch.setattr(result_file, "LARGEST_FILE", 100)
    with pytest.raises(InspectorError, match="would not open"):
        results["trace"].save(tmp_path / "it.json")
