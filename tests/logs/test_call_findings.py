import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.calls.responses import read_calls
from inspector.findings.call import diagnose_call, faults_of
from inspector.trace.invented_turns import invented_turn, may_be_invented
from inspector.trace.text_loops import text_loop
from tests.helpers import ROOT
from tests.logs.rows import PROSE, cut, row

SHARED_CALLS = ROOT.parent / "shared" / "data" / "calls" / "calls.jsonl.gz"
JSON_MODE = {"response_format": {"type": "json_object"}}
LOOP = "It was late. " + "I am not sure what you mean. " * 12


def call_of(logged):
    return read_calls(*(json.dumps(logged[part]).encode() for part in ("response", "request")), logged.get("status"))[0]


def tool(arguments):
    return {"tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}]}


def reasoned(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize(
    ("logged", "codes"),
    [
        (cut(), ["cut_off"]),
        (cut(LOOP), ["repetition_loop"]),
        (cut("好的，我明白了。" * 20), ["repetition_loop"]),
        (cut("".join(f"Step {n} is to stir the pot.\n" for n in range(1, 12))), ["repetition_loop"]),
        (cut("", message={"reasoning_content": LOOP}), ["repetition_loop"]),
        (cut("", usage=reasoned(100)), ["budget_spent_reasoning"]),
        (cut("The answer", usage=reasoned(95)), ["budget_spent_reasoning"]),
        (cut("<think>First I should work out"), ["budget_spent_reasoning"]),
        (cut('{"name": "Ada", "born'), ["cut_off", "structure_cut"]),
        (cut(None, message=tool('{"city": "Par')), ["cut_off", "structure_cut"]),
        (row(None, "tool_calls", message=tool('{"city": Paris}')), ["broken_json"]),
        (row("Sure! {'a': 1}", request=JSON_MODE), ["broken_json"]),
        (row('{"a": {"b": 1', request={"stop": ["}"]}), ["structure_cut"]),
        (row(""), ["empty_answer"]),
        (row("", message={"reasoning_content": "Let me see."}), ["stop_inside_reasoning"]),
        (cut("Paris.\nUser: And Spain?\nAssistant: Madrid.\nUser: And"), ["invented_turn"]),
        (row("Paris.<|im_end|>\n<|im_start|>user\nThanks"), ["special_token_leak"]),
        (row("The harbour was quiet and", tokens=100), ["reason_contradicted"]),
        (row("The harbour was", "length", tokens=40), ["reason_contradicted"]),
        (row("", "content_filter"), ["output_filtered"]),
        (row(PROSE, "vendor_special"), ["reason_unknown"]),
        (row() | {"status": 429, "response": {"error": {"message": "Slow down"}}}, ["run_failed"]),
        (row() | {"response": 'data: {"choices":[{"index":0,"delta":{"content":"Hi"}}]}\n\n'}, ["run_unfinished"]),
    ],
)
def test_a_broken_call_gets_its_finding(logged, codes):
    assert [finding.code for finding in diagnose_call(call_of(logged))] == codes


@pytest.mark.parametrize(
    "logged",
    [
        row(),
        row(tokens=100),
        row("Yes", tokens=1, limit=1),
        row(LOOP),
        row(None, "tool_calls", message=tool('{"city": "Paris"}')),
        row(None, "tool_calls", message=tool("")),
        row('{"a": [1, 2]}', request=JSON_MODE),
        row("ChatML ends a turn with `<|im_end|>`, as here:\n```\nHi<|im_end|>\n```"),
        row("<|im_end|> closes a turn.", prompt="What is <|im_end|>?"),
        row("Use <s>old</s> to strike text."),
        row("Ann: Hi.\nUser: Hello.\nAnn: Bye.", prompt="Write a short dialogue."),
        row("Settings:\nHost: db\nUser: root\nPort: 5432"),
        row("```python\nprint(1)\n", request={"stop": ["```\n"]}),
        row("See [1] and {this}."),
        row("<think>Easy.</think>It is 4."),
    ],
)
def test_a_healthy_call_gets_none(logged):
    assert diagnose_call(call_of(logged)) == []


def test_a_limit_is_raised_only_where_more_room_can_help():
    def fixes(logged):
        return [finding.fix.settings for finding in diagnose_call(call_of(logged)) if finding.fix]

    assert fixes(cut(limit=500)) == [{"max_tokens": 1000}]
    assert fixes(cut(LOOP)) == fixes(row("The harbour was", "length", tokens=40)) == []
    assert fixes(cut("Paris.\nUser: And Spain?", request={"stop": ["END"]})) == [{"stop": ["END", "\nUser:"]}]
    assert fixes(cut("Paris.\nUser: And Spain?", message={"reasoning_content": "So.\nUser: asks"})) == []


def test_a_loop_wastes_only_its_repeats():
    (fault,) = faults_of(call_of(cut(PROSE + " " + "I am not sure what you mean. " * 6)))
    assert fault.wasted == pytest.approx(5 * 29 / (len(PROSE) + 1 + 6 * 29), abs=0.03)


@pytest.mark.parametrize(
    "text", ["Title\n" + "=" * 70, "| a | b | c |\n|" + "-----------|" * 3, "def f():\n" + " " * 40, "1" + "0" * 30]
)
def test_a_cut_rule_or_indent_is_no_loop(text):
    assert text_loop(text) is None


LINES = st.sampled_from(
    ["Q: a", "A: b", "A:", "User: c", "B: d", "Action: e", "Observation: f", "Größe： g", "Review: h", "so"]
)


@given(st.lists(LINES, max_size=5), st.lists(LINES, max_size=6), st.booleans(), st.booleans())
def test_the_quick_test_never_hides_an_invented_turn(answer, prompt, is_chat, ensure_ascii):
    answer, prompt = "\n".join(answer), "\n".join(prompt)
    is_suspect = may_be_invented(answer, json.dumps({"prompt": prompt}, ensure_ascii=ensure_ascii).encode())
    assert is_suspect or invented_turn(answer, prompt, is_chat) is None


@pytest.mark.skipif(not SHARED_CALLS.exists(), reason="needs recorded calls of real providers")
def test_few_real_completed_calls_get_a_warning():
    calls = [call_of(json.loads(line)) for line in gzip.decompress(SHARED_CALLS.read_bytes()).splitlines()]
    completed = [call for call in calls if call.outcome in ("finished", "stop_sequence", "tool_call")]
    assert len(completed) > 400
    assert sum(bool(diagnose_call(call)) for call in completed) < 0.02 * len(completed)
