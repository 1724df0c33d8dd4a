import csv
import json

import pytest

from tests.logs.rows import cut, row, write_log


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "calls.jsonl", [*[row()] * 48, cut(model="=cmd\x1b[2J"), "", "{broken", row("")])


def test_json_and_csv_hold_the_counts_and_each_call(run, log, tmp_path):
    status, out, _ = run("logs", log, "--json", "--save", tmp_path / "rows.csv")
    report = json.loads(out)
    assert (status, report["calls"], report["counts"]) == (0, 50, {"finished": 49, "max_tokens": 1})
    assert [limit["share"] for limit in report["limits"]] == [0.9, 0.95, 0.99]
    assert [bad["line"] for bad in report["bad_rows"]] == [51]
    *_, was_cut, empty = csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines())
    assert list(was_cut.values())[:4] == ["49", "max_tokens", "100", "cut_off"]
    assert (was_cut["model"], empty["line"]) == ("'=cmd\\x1b[2J", "52")


def test_the_terminal_report_keeps_a_log_s_text_inert(run, log):
    out = run("logs", log, "--max-tokens", 10, "--stop", "quiet").out
    assert "1 of 50 calls (2.0%) did not finish" in out
    assert "would have ended 49 calls earlier" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        *[("max_tokens>2%", 0), ("max_tokens>=2%", 1), ("max_tokens > 1.5 %", 1), ("error>0", 0)],
        *[("empty_answer>0", 1), ("bad_rows>0", 1), ("max_tokens", 2), ("max_token>2%", 2), ("bos_twice>0", 2)],
    ],
)
def test_fail_if(run, log, condition, status):
    assert run("logs", log, "--fail-if", condition).status == status


def test_a_failed_read_replaces_no_file(run, log, tmp_path):
    (kept := tmp_path / "rows.csv").write_text("kept")
    assert run("logs", tmp_path / "missing.jsonl", "--save", kept).status == 2
    assert run("logs", kept, "--save", kept).status == 2
    assert kept.read_text() == "kept"
