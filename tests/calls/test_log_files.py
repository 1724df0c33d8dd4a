import csv
import gzip
import io
import json
import random
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.calls.log_files import LogFile, read_row
from inspector.common.errors import InspectorError
from inspector.storage import tables
from inspector.tutorial.example_log import example_log
from tests.helpers import ROOT


def chat(text="Hi.", reason="stop", tokens=3):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
    return {"object": "chat.completion", "model": "m", "choices": [choice], "usage": {"completion_tokens": tokens}}


REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Où ?"}], "max_tokens": 9}
ROWS = [
    {"user": "a", "request": REQUEST, "response": chat("Là, à côté du café.")},
    {"user": "b", "request": REQUEST, "response": chat('One;\n"two', "length", 9)},
]
EXPECTED = [("finished", "Là, à côté du café.", 9, "a"), ("max_tokens", 'One;\n"two', 9, "b")]


def jsonl(rows=ROWS):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(write=lambda cell: json.dumps(cell, ensure_ascii=False), header=("user", "request", "response"), **dialect):
    text = io.StringIO()
    rows = [[row["user"], write(row["request"]), write(row["response"])] for row in ROWS]
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


def read(content, name="a.jsonl", **options):
    return list(LogFile(name=name, content=content.encode() if isinstance(content, str) else content, **options).rows())


def summary(rows):
    return [row.problem or (*((it := row.calls[0]).outcome, it.answer, it.max_tokens), *row.groups) for row in rows]


FILES = {
    "plain.jsonl": jsonl().encode(),
    "marked.jsonl": jsonl().encode("utf-8-sig"),
    "joined.jsonl": b"".join(jsonl([row]).encode("utf-8-sig") for row in ROWS),
    "wide.jsonl": jsonl().encode("utf-16"),
    "windows.ndjson": ("\n" + jsonl().replace("\n", "\n \n")).replace("\n", "\r\n").encode(),
    "mac.jsonl": jsonl().replace("\n", "\r").encode(),
    "calls.log.1": jsonl().encode(),
    "calls": json.dumps(ROWS).encode(),
    "lines.json": jsonl().encode(),
    "list.json": json.dumps(ROWS, indent=2).encode("utf-16"),
    "around.json": json.dumps({"data": ROWS, "errors": [], "tags": ["x"]}).encode(),
    "result.json": json.dumps({"result": ROWS}).encode(),
    "printed.log": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "plain.csv": table().encode(),
    "excel.CSV": ("Export\n\n" + table(header=("USER", "Request Body", "Response Body"), delimiter=";")).encode(
        "cp1252"
    ),
    "wide.tsv": table(delimiter="\t").encode("utf-16"),
    "pandas.csv": table(repr).encode(),
    "nested.parquet": parquet(ROWS),
    "strings.parquet": parquet(
        [{**it, "request": json.dumps(REQUEST), "response": json.dumps(it["response"]).encode()} for it in ROWS]
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_the_same_calls(name, tmp_path):
    for ending, content in (("", FILES[name]), (".gz", gzip.compress(FILES[name]))):
        (path := tmp_path / (name + ending)).write_bytes(content)
        assert summary(LogFile(name=str(path), by=["user"]).rows()) == EXPECTED
        assert summary(read(content, name + ending, by=["user"])) == EXPECTED


def test_a_pipe_is_read_without_heavy_imports():
    program = """
import sys
from inspector.calls.log_files import LogFile
print([row.calls[0].outcome for row in LogFile(name="-").rows()], {"pandas", "pyarrow"} & sys.modules.keys())"""
    piped = gzip.compress(jsonl().encode())
    done = subprocess.run([sys.executable, "-c", program], input=piped, cwd=ROOT, capture_output=True, check=True)
    assert done.stdout.strip() == b"['finished', 'max_tokens'] set()"


@pytest.mark.parametrize("indent", [None, 2])
def test_one_response_or_one_stream_is_one_row(indent):
    events = [
        {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": end}]}
        for text, end in (("H", None), ("i.", "stop"))
    ]
    for document in (chat(), events, {"response": events}):
        assert summary(read(json.dumps(document, indent=indent), "a.json")) == [("finished", "Hi.", None)]
    assert summary(read(jsonl([events, events]))) == [("finished", "Hi.", None)] * 2


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (b'{"response": {"cho', "not valid JSON"),
        (b"[INFO] starting", "not valid JSON"),
        (b'{"note": "\x92", "response": {}}', "stray byte"),
        (b'{"a": 1, "b": 2}', "its fields are “a” and “b”. Name the field"),
        (b'{"request": {"model": "m"}, "response": null}', "response is empty"),
        (b'{"a":' * 100_000, "JSON"),
        (b"12", ""),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_bad_row_is_listed_by_line_and_the_rest_are_read(bad, problem, name):
    rows = read(bad + b"\n" + jsonl().encode() + b"\n" + bad, name, by=["user"])
    assert [(row.line, len(row.calls), row.groups) for row in rows] == [
        *((1, 0, (None,)), (2, 1, ("a",)), (3, 1, ("b",)), (5, 0, (None,)))
    ]
    assert problem in rows[0].problem


def test_bad_csv_rows_spoil_no_others():
    rows = read('text,finish_reason\n"a"b,stop\n"two\nlines",length\nc,stop,extra\nd,stop\n', "a.csv")
    assert [(row.line, len(row.calls)) for row in rows] == [(2, 0), (3, 1), (5, 0), (6, 1)]


def test_a_spreadsheets_numbers_and_totals():
    *rows, total = read("finish_reason;output_tokens\nstop;1,200\nstop;1.200\nstop;1 200\nstop;1200.0\n;4800", "a.csv")
    assert ([row.calls[0].output_tokens for row in rows], "no finish reason" in total.problem) == ([1200] * 4, True)


def test_a_table_from_pandas_with_its_index_and_a_stream_as_json():
    event = {"object": "chat.completion.chunk", "choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}
    text = io.StringIO()
    csv.writer(text).writerows([["", "response"], [404, json.dumps(f"data: {json.dumps(event)}\n\n")], [405, ""]])
    assert summary(read(text.getvalue(), "a.csv")) == [
        ("finished", "Hi.", None),
        "Its response is empty, and it names no error.",
    ]


def test_json_as_python_writes_it_is_read():
    row = {"latency": float("nan"), "response": chat("Hi \ud83d", "length")}
    assert summary(read(json.dumps(row))) == [("max_tokens", "Hi \ufffd", None)]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.gz"])
def test_a_gzip_that_ends_early_keeps_its_whole_rows(name):
    draw = random.Random(0)
    texts = [str(draw.random()) for _ in range(2000)]
    lines = jsonl(map(chat, texts)) if "jsonl" in name else "text,finish_reason\n" + ",stop\n".join([*texts, ""])
    packed = gzip.compress(lines.encode())
    *kept, last = read(packed[: len(packed) // 2], name)
    assert summary(kept) == [("finished", text, None) for text in texts[: len(kept)]]
    assert (len(kept) > 800, last.line, "ends early" in last.problem) == (True, kept[-1].line + 1, True)
    *kept, last = read(packed[:-8] + bytes(8), name)
    assert (len(kept), "damaged" in last.problem) == (2000, True)


def test_limits(monkeypatch):
    with pytest.raises(InspectorError, match="expands to more than 64 MiB"):
        read(gzip.compress(b"\n" * 2**20) * 100)
    long, *others = read(b'{"a": "' + b"a" * tables.LARGEST_ROW + b'"}\n' + jsonl().encode())
    assert ("limit of 16 MiB" in long.problem, [row.line for row in others]) == (True, [2, 3])
    for swollen in (b"[" + b"0," * 3_000_000 + b"0]", b"{} " * 2_000_001):
        with pytest.raises(InspectorError, match="2,000,000 at most"):
            read(swollen, "a.json")
    monkeypatch.setattr(tables, "LARGEST_WHOLE_FILE", 100)
    with pytest.raises(InspectorError, match="JSONL may have any size"):
        read(json.dumps(ROWS), "a.json")


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("missing.jsonl", None, {}, "Cannot read missing.jsonl"),
        ("a.xlsx", b"PK\3\4\x14\0\6\0\x08\0\0\0", {}, "not a JSONL, JSON, CSV or Parquet file"),
        ("a.csv", b"a,b\n1,2", {}, "--field response=PATH"),
        ("a.json", b'[{"response":', {}, "not valid JSON"),
        ("a.jsonl", b"", {"fields": {"reply": "a"}}, "no field role “reply”"),
        ("a.jsonl", b"", {"by": [" "]}, "path"),
        ("a.jsonl", b"", {"by": "user"}, "as a list"),
    ],
)
def test_what_cannot_be_read_is_refused(name, content, options, message):
    with pytest.raises(InspectorError, match=message):
        read(content, name, **options)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_memory_does_not_grow_with_the_file(name, tmp_path):
    line = jsonl([chat("a" * 10_000)]) if name == "a.jsonl" else "a" * 10_000 + ",stop\n"
    (path := tmp_path / name).write_text(("text,finish_reason\n" if name == "a.csv" else "") + line * 4000)
    shares = []
    rows = LogFile(name=str(path), encoding="utf-8").rows(lambda activity, share: shares.append(share))
    tracemalloc.start()
    try:
        assert sum(len(row.calls) for row in rows) == 4000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()
    assert (shares == sorted(shares), shares[-1], len(set(shares)) > 10) == (True, 1, True)


def test_paths_to_group_by():
    row = {"Meta": json.dumps({"team": "x", "a.b": {"c": [1, True]}}), "req": REQUEST, "resp": chat(), "none": None}
    by = ["meta.team", "meta.a.b.c.1", "meta.a.b.c[0]", "request.max_tokens", "response.choices.-1.index"]
    absent = ["none", "meta.team.x", "meta.a.b.c.2", "request.user"]
    assert read_row(json.dumps(row).encode(), by=by + absent).groups == ("x", "true", "1", "9", "0", *[None] * 4)


def test_named_fields_win_over_the_usual_ones():
    call = {"in": REQUEST, "out": [chat(reason="length")], "at": 1_700_000_000, "as": "mine", "code": 200}
    fields = {"request": "c.in", "response": "c.out.0", "time": "c.at", "model": "c.as", "status": "c.code"}
    good, bad = read(
        jsonl([{"c": call, "response": "ok", "timestamp": 1e9, "status_code": 500}, ROWS[0]]), fields=fields
    )
    [it] = good.calls
    assert (it.outcome, it.max_tokens, it.created, it.model, it.status) == ("max_tokens", 9, 1.7e9, "mine", 200)
    assert "no response at “c.out.0”" in bad.problem


def test_named_columns_of_a_flat_table():
    fields = {"finish_reason": "Why", "text": "said", "output_tokens": "n", "max_tokens": "cap", "prompt": "asked"}
    [row] = read("asked,said,WHY,n,cap\nHi,Hel,length,2.0,2\n", "a.csv", fields=fields)
    assert (summary([row]), row.calls[0].output_tokens, row.response) == ([("max_tokens", "Hel", 2)], 2, None)
    assert json.loads(bytes(row.calls[0].request))["messages"] == [{"role": "user", "content": "Hi"}]


@given(
    st.sampled_from([name for name in FILES if "parquet" not in name]),
    st.integers(0, 10**6),
    st.binary(max_size=4),
    st.integers(0, 4),
)
def test_a_damaged_file_is_read_or_refused(name, place, junk, removed):
    at = place % len(content := FILES[name])
    with suppress(InspectorError):
        for row in read(content[:at] + junk + content[at + removed :], name, by=["request.model"]):
            assert bool(row.calls) != bool(row.problem)


def test_the_example_log_shows_each_ending():
    log = example_log()
    rows = list(log.rows())
    calls = [call for row in rows for call in row.calls]
    outcomes = Counter(call.outcome for call in calls)
    written = gzip.decompress(log.content)
    assert len(calls) == len(rows) == written.count(b"\n")
    assert outcomes["max_tokens"] == written.replace(b"\\", b"").replace(b" ", b"").count(b'"finish_reason":"length"')
    assert (outcomes["interrupted"], outcomes["finished"] > 80, sum(call.status == 400 for call in calls)) == (
        2,
        True,
        1,
    )
    assert all(call.created for call in calls)
