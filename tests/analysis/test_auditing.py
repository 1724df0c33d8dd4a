import json
import re
from functools import cache

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

import inspector
from inspector import InspectorError
from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.api.audit import audit_example, row_index, run_audit
from inspector.storage.dataset_files import DataFile
from inspector.storage.model_files import locate
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status
from tests.helpers import GPT2, INSTRUCT, SHARED, damaged


@cache
def vocabulary(name):
    return Vocabulary.load(locate(name))


def jsonl(rows):
    content = "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows).encode(
        errors="surrogateescape"
    )
    return DataFile("data.jsonl", content)


def audited(rows, name=GPT2, max_length=64, **options):
    return inspector.audit(jsonl(rows), vocabulary(name), max_length, **options)


def reopened(result):
    adapter = TypeAdapter(Audit)
    return adapter.validate_json(adapter.dump_json(result))


def chat(*contents):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(contents)]}


def statuses(result):
    return {status: rows for status, rows in result.counts.items() if rows}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"ok": 2, "truncated": 1}),
        ({"preset": "collator"}, {"missing": 2, "masked": 1}),
        ({"preset": "collator", "append_eos": True}, {"masked": 2, "truncated": 1}),
        ({"append_eos": False}, {"ok": 1, "missing": 2}),
    ],
)
def test_why_the_stop_token_misses_the_loss(options, expected):
    result = audited([{"text": "a b c"}, {"text": "a b<|endoftext|>"}, {"text": "a b c d"}], max_length=4, **options)
    assert (statuses(result), result.length_for_99) == (expected, 5)


def test_a_chat_is_judged_by_its_last_reply():
    rows = [chat("Hi", "Yo"), chat("Hi", "Yo", "Bye " * 99)]
    assert statuses(audited(rows, INSTRUCT, assistant_only=True)) == {"ok": 2}
    assert statuses(audited(rows, INSTRUCT, preset="collator")) == {"masked": 2}
    exact = audited(rows[:1], INSTRUCT).length_for_99
    assert [statuses(audited(rows[:1], INSTRUCT, n)) for n in (exact - 1, exact)] == [{"truncated": 1}, {"ok": 1}]


def test_doubled_and_foreign_stop_tokens():
    result = audited(
        [chat("a", "b<|im_end|>"), chat("a", "b<|eot_id|>"), chat("a", "<s>old</s> new"), chat("a", "")], INSTRUCT
    )
    assert [(it.code, it.evidence) for it in result.findings] == [
        ("eos_doubled", "See line 1."),
        ("foreign_stop_spelling", "See line 2."),
    ]


def test_bad_rows_are_listed_and_the_rest_audited():
    rows = ["{oops", chat("a", "b"), "", "[1]", chat("a"), {"messages": [{"role": "assistant", "content": 3}]}]
    rows += ['{"messages": [{"role": "assistant", "content": "\udce9"}]}', chat("c", "d")]
    result = audited(rows, INSTRUCT, encoding="utf-8")
    assert (statuses(result), list(result.bad_rows)) == ({"ok": 2}, [f"line {n}" for n in (1, 4, 5, 6, 7)])
    assert audit_example(result, jsonl(rows), vocabulary(INSTRUCT), 6)[0] == "line 8"
    for index, cause in ((0, "Line 1: "), (7, "no example 8"), (-1, "no example 0")):
        with pytest.raises(InspectorError, match=cause):
            audit_example(result, jsonl(rows), vocabulary(INSTRUCT), index)


def test_every_file_type_gives_the_same_labels(tmp_path):
    table = pd.DataFrame({"Question": ["Café; or,\nnot?", "b"], "Answer": [" 007", " d"]})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "a.csv", sep=";", encoding="cp1252")
    table.to_json(tmp_path / "a.json", orient="records")
    (tmp_path / "a.JSONL").write_text(table.to_json(orient="records", lines=True), encoding="utf-16")
    columns = {"prompt": "question", "completion": "ANSWER"}
    labels = []
    for path in tmp_path.iterdir():
        result = inspector.audit(path, vocabulary(GPT2), columns=columns)
        labels.append(audit_example(result, DataFile(str(path)), vocabulary(GPT2), 0)[1].labels)
    assert (
        labels
        == [[-100] * len(vocabulary(GPT2).encode(table.Question[0])) + [*vocabulary(GPT2).encode(" 007"), 50256]] * 4
    )


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([{"foo": 1}], {}, "It has foo, and not messages"),
        ([chat("a", "b")], {}, "no chat template"),
        ([], {}, "no rows"),
        ([{"text": ""}], {}, "no usable rows. Line 1"),
        ([{"text": "a"}], {"columns": {"prompt": "text"}}, "Choose a column"),
        ([{"text": "a"}], {"preset": "nope"}, "no preset"),
        ([{"text": "a"}], {"max_length": 0}, "maximum length must be"),
    ],
)
def test_bad_input_is_named(rows, options, cause):
    with pytest.raises(InspectorError, match=cause):
        audited(rows, **options)


KEYS = st.sampled_from(["messages", "role", "content", "from", "value", "prompt", "completion", "tools", "text"])
JUNK = st.recursive(
    st.sampled_from([None, 1, "", "a", "user", "assistant", True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.sampled_from([chat("a", "b"), {"prompt": "a", "completion": "b"}]), KEYS, JUNK)
def test_a_damaged_row_never_stops_the_audit(sound, key, junk):
    result = audited([sound, sound | {key: junk}], INSTRUCT, assistant_only=True)
    assert result.rows + len(result.bad_rows) == 2
    assert reopened(result) == result


@pytest.mark.skipif(not SHARED.exists(), reason="no real data sets")
@pytest.mark.parametrize(
    ("file", "shape", "rows"), [("alpaca.json", "Alpaca", 100), ("sharegpt-tools.json", "ShareGPT", 20)]
)
def test_real_files(file, shape, rows):
    result = inspector.audit(SHARED / "datasets" / file, vocabulary(INSTRUCT), 8192)
    assert (result.shape.name, statuses(result)) == (shape, {"ok": rows})


def test_a_list_saved_as_jsonl_and_an_empty_role():
    assert statuses(audited([json.dumps([{"text": "a"}, {"text": "b"}], indent=1)])) == {"ok": 2}
    result = audited([chat("Hi", "Yo"), {"messages": [{"role": "", "content": "Hi"}]}], INSTRUCT)
    assert result.bad_rows == {"line 2": "Its message 1 has no role or no content."}


def test_rows_keep_their_lines_across_batches():
    rows = [{"text": "a " * (99 if n in (999, 1000, 2400) else 1)} for n in range(2500)]
    assert [place for _, place in audited(rows).places["truncated"]] == ["line 1000", "line 1001", "line 2401"]


@cache
def sound_file(ending):
    table = pd.DataFrame([chat("Hi é", "Yo"), chat("One, two", "Three")])
    if ending == "csv":
        return table.assign(messages=table.messages.map(json.dumps)).to_csv(index=False).encode()
    return (
        table.to_parquet() if ending == "parquet" else table.to_json(orient="records", lines=ending == "jsonl").encode()
    )


@pytest.mark.parametrize("ending", ["jsonl", "json", "csv", "parquet"])
@given(data=st.data())
def test_a_damaged_file_gives_an_audit_or_a_message(ending, data):
    file = DataFile(f"data.{ending}", data.draw(damaged(sound_file(ending))))
    try:
        assert inspector.audit(file, vocabulary(INSTRUCT)).document()["rows"] >= 1
    except InspectorError as error:
        assert file.name in str(error)


def test_a_rows_own_template_is_not_run():
    own = chat("Hi", "Yo") | {"chat_template_kwargs": {"chat_template": "{{ 1 / 0 }}"}}
    assert "template of its own" in audited([chat("Hi", "Yo"), own], INSTRUCT).bad_rows["line 2"]


def test_an_audit_keeps_its_request_and_reopens_from_json():
    rows = [chat("a", "b<|im_end|>"), chat("a", "b<|eot_id|>"), chat("a", "b " * 99), "{oops"]
    result = audited(rows, INSTRUCT, assistant_only=True)
    assert result.request == AuditRequest("data.jsonl", INSTRUCT, 64, assistant_only=True)
    assert reopened(result) == result
    assert reopened(result).document() == result.document()
    assert " ".join(result.document()) == (
        "summary shape recipe rows counts doubled foreign bad dropped failed emptied caveat "
        "length_for_99 length_for_all encoding findings bad_rows"
    )


def test_ignored_codes_leave_the_findings_the_errors_and_the_summary():
    rows = [{"text": "a"}, {"text": "a " * 99}]
    assert [finding.code for finding in audited(rows).errors] == ["eos_truncated"]
    result = audited(rows, ignore=["eos_truncated"])
    assert (result.findings, result.errors, result.counts["truncated"]) == ([], [], 1)
    assert result.summary == "The stop token reaches the loss in 1 of 2 examples (50.0%)."


@pytest.mark.parametrize(("cut", "severity"), [(5, "warning"), (6, "error")])
def test_truncation_is_an_error_above_five_percent(cut, severity):
    rows = [{"text": "a " * 99}] * cut + [{"text": "a"}] * (100 - cut)
    assert [finding.severity for finding in audited(rows).findings] == [severity]


def test_the_advised_length_keeps_every_row():
    rows = [{"text": "a" + " a" * 94}] * 995 + [{"text": "a" + " a" * 1499}] * 5
    result = audited(rows, max_length=1024)
    assert (result.length_for_99, result.length_for_all) == (96, 1501)
    assert result.findings[0].remedy.startswith("A maximum length of 1,501 keeps every row.")


@given(st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1), st.integers(2, 14), st.integers(0, 2))
def test_every_sentence_agrees_with_the_rows(shapes, limit, bad):
    rows = [{"text": "a" + " a" * (words - 1) + ("<|endoftext|>" if ends else "")} for words, ends in shapes]
    result = audited(rows + ["{oops"] * bad, max_length=limit, append_eos=False)
    missing = sum(not ends for _, ends in shapes)
    truncated = sum(ends and words >= limit for words, ends in shapes)
    faults = {kind: n for kind, n in {"missing": missing, "truncated": truncated}.items() if n}
    assert f"in {len(rows) - missing - truncated} of {len(rows)} example" in result.summary
    assert {kind: int(n) for kind, n in re.findall(r"(missing|truncated|masked) in (\d+)", result.summary)} == faults
    assert ("could not be audited" in result.summary) == bool(bad)
    assert {it.code: int(it.title.split()[0]) for it in result.findings} == {
        f"eos_{kind}": n for kind, n in faults.items()
    } | ({"bad_rows": bad} if bad else {})

    advised = int(re.search(r"length of (\d+) keeps", result.length_advice)[1])
    assert advised >= limit
    assert statuses(audited(rows, max_length=advised)) == {"ok": len(rows)}
    assert advised == limit or "truncated" in statuses(audited(rows, max_length=advised - 1))


def test_one_faulty_row_among_thousands_is_not_rounded_away():
    assert "(over 99.9%)" in audited([{"text": "a"}] * 3000 + [{"text": "a " * 99}]).summary


def test_long_rows_are_encoded_and_reported_a_few_at_a_time(monkeypatch):
    sizes, reports, encode = [], [], Vocabulary.encode_many

    def measured(self, texts, add_special_tokens):
        sizes.append(sum(map(len, texts)))
        return encode(self, texts, add_special_tokens)

    monkeypatch.setattr(Vocabulary, "encode_many", measured)
    result = audited([chat("Hi", "something " * 10_000)] * 25, INSTRUCT, progress=lambda text, _: reports.append(text))
    assert (result.rows, reports) == (25, ["Audited 0 rows", "Audited 10 rows", "Audited 20 rows"])
    assert max(sizes) < 1_100_000


def test_a_row_is_found_again_under_the_same_header_and_encoding():
    file = DataFile("a.csv", "Export\nid,text\n1,a\n\n2,déjà vu".encode("cp1252"))
    result = inspector.audit(file, vocabulary(GPT2), encoding="windows-1252")
    assert [row_index(result, file, line) for line in (1, 3, 4, 5)] == [0, 0, 1, 1]
    place, example = audit_example(result, file, vocabulary(GPT2), 1)
    assert (place, example.ids[:-1]) == ("line 5", vocabulary(GPT2).encode("déjà vu"))
    assert "Windows-1252" in reopened(result).reading


def cancelling_at(rows):
    def progress(activity, share):
        if activity == f"Audited {rows:,} rows":
            raise KeyboardInterrupt

    return progress


def test_a_cancelled_audit_says_first_how_far_it_got():
    rows = ["{oops", *[{"text": "a"}] * 2500]
    file = DataFile("data.jsonl", "\n".join(["{oops", *map(json.dumps, rows[1:])]).encode())
    result = run_audit(AuditRequest(file=file.name, tokenizer=GPT2), file, vocabulary(GPT2), cancelling_at(1000))
    assert (result.status, result.rows) == (Status.CANCELLED, 999)
    assert result.summary.startswith("This audit covers only the first 1,000 rows")
    assert ("%" in result.summary, "that was audited" in result.length_advice) == (False, True)
    assert reopened(result) == result
    with pytest.raises(KeyboardInterrupt):
        audited(rows, progress=cancelling_at(1000))  # a script must not take it for a whole audit
