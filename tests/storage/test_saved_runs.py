import sqlite3
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from inspector import InspectorError, SavedRuns
from inspector.api.result_files import parse_result
from tests.helpers import EOS, ROOT, scripted

TRACE = scripted(["a", "b", EOS], "prompt")


def test_runs_survive_a_restart_and_a_name_overwrites_nothing(tmp_path, hello):
    first, second = SavedRuns(tmp_path).save(hello, "../same"), SavedRuns(tmp_path).save(TRACE, "../same")
    store = SavedRuns(tmp_path)
    assert [(run.id, run.name) for run in store.list()] == [(second, "../same"), (first, "../same")]
    assert (store.open(first), store.path.stat().st_mode & 0o077) == (hello, 0)
    store.delete(first)
    with pytest.raises(InspectorError, match="no saved run"):
        store.open(first)


def test_a_visitor_sees_no_private_run_and_deletes_only_their_own(tmp_path):
    host, ann, bob = (SavedRuns(tmp_path, visitor) for visitor in (None, "a", "b"))
    private, shared = host.save(TRACE, "private"), ann.save(TRACE, "shared")
    assert [[(run.name, run.deletable) for run in it.list()] for it in (ann, bob)] == [
        [("shared", True)],
        [("shared", False)],
    ]
    for forbidden in (lambda: bob.open(private), lambda: bob.delete(private), lambda: bob.delete(shared)):
        with pytest.raises(InspectorError):
            forbidden()
    assert (bob.open(shared), len(host.list())) == (TRACE, 2)


def test_saving_at_once(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        ids = set(threads.map(lambda n: SavedRuns(tmp_path).save(TRACE, str(n)), range(32)))
    assert {run.id for run in SavedRuns(tmp_path).list()} == ids and len(ids) == 32


_WRITER = """
import os, sys, inspector
from inspector.api import saved_runs
from tests.helpers import scripted
content = saved_runs.result_json(trace := scripted([os.urandom(400).hex() for _ in range(500)]))
saved_runs.result_json = lambda trace: content
while True:
    print(inspector.SavedRuns(sys.argv[1]).save(trace, "large"), flush=True)
"""


def test_killing_a_writer_damages_nothing(tmp_path):
    store, confirmed = SavedRuns(tmp_path), set()
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", _WRITER, tmp_path], stdout=subprocess.PIPE, cwd=ROOT, text=True
        ) as writer:
            confirmed.add(writer.stdout.readline().strip())
            while not store.path.with_name("runs.sqlite-journal").exists():
                time.sleep(0)
            writer.kill()
    assert confirmed <= {run.id for run in store.list()}
    assert {len(store.open(run.id).steps) for run in store.list()} == {500}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_gives_a_message_and_keeps_earlier_runs(tmp_path):
    kept = SavedRuns(tmp_path).save(TRACE, "kept")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    result = subprocess.run([sys.executable, "-c", limit + _WRITER, tmp_path], capture_output=True, cwd=ROOT, text=True)
    assert "InspectorError: The saved runs in" in result.stderr
    assert [SavedRuns(tmp_path).open(run.id) for run in SavedRuns(tmp_path).list()] == [SavedRuns(tmp_path).open(kept)]


def test_a_newer_or_damaged_store_is_left_alone(tmp_path):
    store = SavedRuns(tmp_path)
    store.save(TRACE, "a")
    sqlite3.connect(store.path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InspectorError, match="newer"):
        store.list()
    store.path.write_text("not a database, " * 99)
    with pytest.raises(InspectorError, match="cannot be used"):
        store.save(TRACE, "b")
    assert store.path.read_text().startswith("not a database")


def test_a_version_1_store_opens(tmp_path):
    content = (ROOT / "tests" / "storage" / "released" / "trace-v1.json").read_bytes()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database, database:
        database.execute("CREATE TABLE runs (id PRIMARY KEY, name, saved_at, model, verdict, visitor, trace)")
        row = ("0123456789ab", "old", "2027-01-01T00:00:00+00:00", "m", "v", None, zlib.compress(content))
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        database.execute("PRAGMA user_version = 1")
    (run,) = SavedRuns(tmp_path).list()
    assert (run.name, SavedRuns(tmp_path).open(run.id)) == ("old", parse_result(content, "it"))
