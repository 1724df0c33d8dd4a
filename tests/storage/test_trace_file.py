import csv
import io
import json
import math
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import KINDS
from inspector.render.csv_export import trace_csv
from inspector.storage import result_file
from inspector.trace.steps import StopScore
from tests.helpers import EOS, ROOT, damaged, scripted
from tests.storage.older_files import with_keys_of

SAMPLE = ROOT / "tests" / "storage" / "released" / "trace-v1.json"


def test_a_real_trace_survives_saving(hello, tmp_path):
    hello.save(tmp_path / "run.json")
    assert inspector.open_trace(tmp_path / "run.json") == hello


def test_version_1_opens_whole():
    trace, stored = inspector.open_trace(SAMPLE), json.loads(SAMPLE.read_text())
    assert (trace.ending.reason, trace.ending.text) == ("stop_token", "Hello!")
    written = json.loads(result_json(trace))
    assert with_keys_of(stored, written) == stored


def test_broken_bytes_and_infinite_scores_survive_as_strict_json():
    trace = scripted([b"\xe7", "a"])
    trace = replace(trace, steps=(replace(trace.steps[0], stops={0: StopScore(9, -math.inf)}), trace.steps[1]))
    json.loads(result_json(trace), parse_constant=pytest.fail)
    assert parse_result(result_json(trace), "x") == trace


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trace_saved_again_by_an_editor_opens(encoding):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=2).replace("\n", "\r\n")
    assert parse_result(text.encode(encoding), "x") == inspector.open_trace(SAMPLE)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda it: it.update(version=2), "newer Stop Inspector"),
        (lambda it: it.update(format="other"), "not a Stop Inspector trace"),
        (lambda it: it.pop("steps"), "no “steps”"),
        (lambda it: it["steps"][1].update(bytes="zz"), r"steps\.1\.bytes"),
        (lambda it: it["steps"][0].update(logprob=3), "step 0 has an impossible"),
        (lambda it: it["brakes"].update(stop=[""]), "cannot be empty"),
        (lambda it: it["model"].update(context_size=2), "do not fit"),
    ],
)
def test_damage_is_named(damage, cause):
    document = json.loads(SAMPLE.read_text())
    damage(document)
    with pytest.raises(InspectorError, match=cause):
        parse_result(json.dumps(document).encode(), "run.json")


@pytest.mark.parametrize("content", [b"", b"\xff\x00\x01", b'{"format": ', b"[" * 100_000], ids=len)
def test_what_is_not_json_is_refused(content):
    with pytest.raises(InspectorError, match=r"run\.json is damaged"):
        parse_result(content, "run.json")


@given(st.data())
def test_any_changed_value_is_refused_or_leaves_a_usable_trace(data):
    document = node = json.loads(SAMPLE.read_text())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = data.draw(
        st.sampled_from([None, -1, 0, 1e308, 10**30, "", "NaN", "-Infinity", "\ud800", [], {}, [[]], True])
    )
    trace = None
    with suppress(InspectorError):
        trace = parse_result(json.dumps(document).encode(), "x")
    if trace:
        assert trace_csv(trace).count(b"\r\n") == len(trace.steps) + 1
        assert parse_result(result_json(trace), "x").ending == trace.ending
        assert KINDS["trace"].html(trace).startswith(b"<!doctype html>")


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(result_file, "LARGEST_FILE", 100)
    with pytest.raises(InspectorError, match="larger than the limit"):
        inspector.open_trace(SAMPLE)


def test_a_failed_save_names_the_cause_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    for path in (tmp_path / "taken", tmp_path / "missing" / "run.json"):
        with pytest.raises(InspectorError, match="Cannot write"):
            scripted(["a"]).save(path)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_csv_cells_stay_text():
    content = trace_csv(scripted(["=1+1", " @x", "-", 'a,"b\n', "終", EOS, "z"])).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(content, newline="")))
    assert [row["text"] for row in rows] == ["'=1+1", "' @x", "'-", 'a,"b\n', "終", EOS, "z"]
    assert [row["past_ending"] for row in rows[-2:]] == ["False", "True"]
    assert rows[0]["eos_rank"] == ""


@given(damaged(SAMPLE.read_bytes()))
def test_damaged_bytes_give_a_trace_or_a_message(content):
    try:
        assert KINDS["trace"].html(parse_result(content, "run.json"))
    except InspectorError as error:
        assert "run.json" in str(error)
