"""Reading a set of finished answers, and comparing models on it."""

import json
from contextlib import suppress
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.storage.answer_files import read_answer_file, read_answers

ANSWERS = [("ab", "cd"), ("cd ab", "ab ab."), ("a b", "é " * 200), ("ef", "f. a")]
SYSTEM, ASKED = {"role": "system", "content": "S"}, {"role": "user", "content": "Q"}
REPLY = {"role": "assistant", "content": "A"}
SHAREGPT = [{"from": "system", "value": "S"}, {"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]


@pytest.mark.parametrize(
    ("row", "prompt"),
    [
        ({"prompt": "Q", "answer": "A"}, "Q"),
        ({"Question": "Q", "Response": "A", "id": 1}, "Q"),
        ({"prompt": "Q", "completion": "A"}, "Q"),
        ({"prompt": [ASKED], "completion": [REPLY]}, (ASKED,)),
        ({"instruction": "Q", "input": "", "output": "A"}, "Q"),
        ({"instruction": "Q", "input": "I", "output": "A"}, "Q\n\nI"),
        ({"instruction": "Q", "output": "A", "system": "S", "history": [["Q", "A"]]}, (SYSTEM, ASKED, REPLY, ASKED)),
        ({"messages": [ASKED, REPLY, ASKED, REPLY]}, (ASKED, REPLY, ASKED)),
        ({"messages": [ASKED], "answer": "A"}, (ASKED,)),
        ({"messages": [ASKED, {"role": "assistant", "content": [{"type": "text", "text": "A"}]}]}, (ASKED,)),
        ({"messages": [ASKED | {"role": "User "}, REPLY | {"role": "Assistant", "tool_calls": None}]}, (ASKED,)),
        ({"conversations": SHAREGPT}, (SYSTEM, ASKED)),
        ({"prompt": "Q", "chosen": [ASKED, REPLY], "rejected": []}, (ASKED,)),
    ],
)
def test_each_shape_in_each_format(row, prompt):
    cells = (it if isinstance(it, str) else json.dumps(it) for it in row.values())
    csv = ",".join(row) + "\n" + ",".join('"' + cell.replace('"', '""') + '"' for cell in cells)
    for name, text in {"a.jsonl": json.dumps(row), "a.json": json.dumps([row]), "a.csv": csv}.items():
        file = read_answer_file(name, text.encode())
        assert (file.prompts, file.answers) == ((prompt,), ("A",)), name


def test_rows_that_end_in_no_text_answer_are_left_out_and_said():
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}
    file = read_answers([[ASKED], [ASKED, call], ("Q", " "), ("Q", 4)])
    assert file.answers == ("4",) and "Left out 3 rows" in file.description[-1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"a,b\n1,2", "needs a header"),
        ("a.csv", b"prompt\nQ", "line 2: It has prompt, and needs"),
        ("a.jsonl", b'{"prompt": "", "answer": "A"}', "line 1: It has an answer but no prompt"),
        ("a.jsonl", b'{"messages": [{"role": "user", "content": "Q"}]}', "no finished answer"),
        ("a.txt", b"Q", "not a CSV, JSON or JSONL file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InspectorError, match=message):
        read_answer_file(name, content)


KEYS = st.sampled_from(["messages", "prompt", "answer", "instruction", "input", "system", "history", "role", "content"])
VALUES = st.recursive(
    st.sampled_from([None, "", "A", 0, True, "assistant", "[{", ASKED, REPLY, *SHAREGPT]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.dictionaries(KEYS, VALUES, max_size=4) | VALUES)
def test_any_row_is_read_or_refused(row):
    with suppress(InspectorError):
        assert read_answer_file("a.json", json.dumps([row]).encode()).description


def test_a_comparison_on_a_set_equals_score(tiny, tmp_path):
    prompts, answers = zip(*ANSWERS, strict=True)
    result = inspector.compare([tiny], prompts, answers=answers)
    ends = {index: inspector.readiness(tiny.score(*ANSWERS[index])) for index in (0, 1, 3)}
    assert result[0].scores == ends and "refused 1 of 4 prompts" in result.summary
    (model,) = result.document()["models"]
    assert model["probability"]["value"] == fmean(end.end_probability for end in ends.values())
    assert "endings" not in model and b"cd ab,ab ab.," in result.csv()
    result.save(tmp_path / "it.json")
    assert inspector.open_result(tmp_path / "it.json") == result and ends[0].sentence in result._repr_html_()
    with pytest.raises(InspectorError, match="4 prompts and 1 answer"):
        inspector.compare([tiny], prompts, answers=["cd"])
