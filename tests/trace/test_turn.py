import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import KINDS
from inspector.render.ribbon_cells import trace_cells
from inspector.render.turn_view import parts_legend, returned_html
from inspector.trace.engines import ENGINES
from inspector.trace.part_markers import Markers
from inspector.trace.turn import ToolCall
from inspector.trace.verdict import verdict
from tests.trace.turns import traced

HARMONY = "<|start|>user<|message|>Hi<|end|><|start|>assistant"
ANALYSIS = "<|channel|>analysis<|message|>Easy<|end|>"
FINAL = "<|start|>assistant<|channel|>final<|message|>"
THOUGHT = "<think>\nOne two three\n</think>\n\nFour five<eos>"
CALL = '<tool_call>\n{"name": "save", "arguments": {"a": "}"}}\n</tool_call>'


@pytest.mark.parametrize(
    ("prompt", "output", "expected"),
    [
        ("Hi", THOUGHT, ("One two three", "Four five", "answer")),
        ("Hi<think>\n", "Hm</think>Yes", ("Hm", "Yes", "answer")),
        ("Hi<think>\n", "Hm so", ("Hm so", "", "reasoning")),
        ("Hi<think>\n\n</think>\n\n", "Yes", ("", "Yes", "answer")),
        ("Hi", "<think>Hm</think>\n\n<eos>", ("Hm", "", "reasoning")),
        ("Hi", "<think>\n\n</think>\n\n<eos>", ("", "", "answer")),
        ("Hi", "<|channel>thought\nHm so", ("Hm so", "", "reasoning")),
        ("Hi", "<|channel>thought\nHm\n<channel|>Yes<turn|>", ("Hm", "Yes", "answer")),
        (HARMONY, ANALYSIS, ("Easy", "", "reasoning")),
        (HARMONY, ANALYSIS + "<|start|>assistant<|channel|>final", ("Easy", "", "reasoning")),
        (HARMONY, ANALYSIS + FINAL, ("Easy", "", "reasoning")),
        (HARMONY, ANALYSIS + FINAL + "Yes<|return|>", ("Easy", "Yes", "answer")),
        (HARMONY, "No header here", ("", "No header here", "answer")),
        (HARMONY + "<|channel|>analysis<|message|>So", " far", (" far", "", "reasoning")),
    ],
)
def test_reasoning_and_answer(prompt, output, expected):
    turn = traced(output, prompt).turn
    assert (turn.reasoning, turn.answer, turn.ended_in) == expected


@pytest.mark.parametrize(
    "output",
    [
        " Models write <think> and then </think>\nto reason. ",
        "Like this:\n<think>\nHm\n</think>",
        "Wrap it in <tool_call> tags, or `<tool_call>`.",
        f"Like this:\n```xml\n{CALL}\n```",
        '{"name": "Ada", "parameters": {}}',
    ],
)
def test_a_mention_of_a_marker_is_part_of_the_answer(output):
    trace = traced(output + "<eos>", "What is <think> for?", tools=[{"name": "save"}])
    assert (trace.turn.answer, trace.turn.has_parts, trace.ending.finish_reason) == (output, False, "stop")
    assert verdict(trace) == f"The model produced the stop token <eos> after {trace.ending.tokens} tokens."
    assert (parts_legend(trace.turn), "si-part" in returned_html(trace)) == ("", False)


@pytest.mark.parametrize(
    ("prompt", "output", "arguments"),
    [
        ("Hi", CALL, ['{"a": "}"}']),
        ("Hi", f"Saving.\n{CALL}\n{CALL}", ['{"a": "}"}'] * 2),
        ("Hi", '{"name": "save", "parameters": {"name": "x"}}', ['{"name": "x"}']),
        ("Hi", '<|python_tag|>{"parameters": {"name": "x"}, "name": "save"}', ['{"name": "x"}']),
        ("Hi", '[TOOL_CALLS]save[ARGS]{"a": 1}[TOOL_CALLS]save[ARGS]{}', ['{"a": 1}', "{}"]),
        ("Hi", '[TOOL_CALLS][{"name": "save", "arguments": {}}, {"name": "save", "arguments": {}}]', ["{}", "{}"]),
        ("Hi", '<|tool_call>call:save{a:<|"|>b<|"|>}<tool_call|>', ['{a:"b"}']),
        ("Hi", "<|tool_call_start|>[save(a=')'), save()]<|tool_call_end|>", ["(a=')')", "()"]),
        (HARMONY, '<|channel|>commentary to=functions.save <|constrain|>json<|message|>{"name": 1}', ['{"name": 1}']),
    ],
)
def test_tool_calls(prompt, output, arguments):
    trace = traced(output + "<eos>", prompt, tools=[{"type": "function", "function": {"name": "save"}}])
    assert trace.turn.tool_calls == tuple(ToolCall("save", it) for it in arguments)
    ending = trace.ending
    assert (ending.reason, ending.finish_reason, ending.stop_reason) == ("stop_token", "tool_calls", "tool_use")
    assert verdict(trace).endswith("tokens. It called “save”.")


def test_a_cut_call_keeps_its_brakes_finish_reason():
    trace = traced(CALL + "<eos>", stop=["}"])
    assert (trace.turn.tool_calls, trace.ending.finish_reason) == ((ToolCall("save", '{"a": "'),), "stop")
    assert verdict(trace).endswith("It ended inside a call to “save”.")
    assert trace.replay(stop=[], max_tokens=9).finish_reason == "length"


@pytest.mark.parametrize(
    ("output", "is_cut"),
    [
        ("<|python_tag|>import math<eos>", False),
        ("<|python_tag|>import math", True),
        ('[TOOL_CALLS]save[ARGS]{"a": <eos>', True),
        ("<tool_call><eos>", True),
    ],
)
def test_a_call_that_no_marker_closes(output, is_cut):
    assert traced(output).turn.ended_inside_call == is_cut


def test_a_long_turn_with_many_parts():
    trace = traced("<think>" + " so" * 10_000 + "</think>" + CALL * 400 + "<eos>")
    assert len(trace.steps) > 20_000
    assert (trace.turn.reasoning_tokens, len(trace.turn.tool_calls)) == (10_000, 400)


def test_the_turn_follows_replayed_brakes():
    trace = traced(THOUGHT)
    assert trace.turn.counts == {"reasoning_tokens": 3, "answer_tokens": 2, "tool_call_tokens": 0}
    assert verdict(trace, trace.replay(max_tokens=4)) == (
        "max_tokens cut the output after 4 tokens, 2 of them reasoning. The answer had not begun."
    )
    assert (
        verdict(trace, trace.replay(max_tokens=10)) == "max_tokens cut the output after 10 tokens, 3 of them reasoning."
    )
    stopped = trace.with_brakes(trace.brakes_with("wo", None, None))
    assert (stopped.turn.reasoning, stopped.turn.ended_in) == ("One t", "reasoning")
    assert stopped.ending.text == "<think>\nOne t"


def test_learned_markers_are_stored_and_the_json_holds_the_turn():
    trace = traced("<muse>Hm</muse>Yes<eos>", markers=[Markers("reasoning", "<muse>", "</muse>")])
    assert json.loads(result_json(trace))["turn"]["reasoning"] == "Hm"
    assert parse_result(result_json(trace), "it").turn == trace.turn


def test_a_reply_that_the_caller_began_in_its_reasoning():
    trace = traced(" far</think>Yes", "<|assistant|><think>So")
    messages = ({"role": "user", "content": "Hi"}, {"role": "assistant", "content": "<think>So"})
    turn = replace(trace, prompt=replace(trace.prompt, raw=None, messages=messages)).turn
    assert (turn.reasoning, turn.answer) == (" far", "Yes")


def test_the_ribbon_and_the_export_show_the_parts():
    trace = traced("<think>a <b></think>Yes<eos>")
    assert [cell.classes[:2] for cell in trace_cells(trace) if "si-part-start" in cell.classes] == [
        ["si-reasoning", "si-part-start"],
        ["si-answer", "si-part-start"],
    ]
    assert b"Reasoning, 3 tokens" in KINDS["trace"].html(trace)
    assert "<b>" not in returned_html(trace)


WORDS = ["a", " é", "\n", "{", '"', "(", "<eos>", "<|x|>"]
MARKS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<|channel|>", "<|message|>", "<|end|>"]


@given(
    st.lists(st.sampled_from(WORDS + MARKS), max_size=14).map("".join),
    st.sampled_from(["Hi", "<think>", HARMONY]),
    st.sampled_from([None, *ENGINES]),
    st.lists(st.sampled_from(["é", "think", "a\n"]), max_size=1),
    st.integers(1, 16),
)
def test_parts_are_in_order_and_within_the_ending(output, prompt, engine, stop, limit):
    trace = traced(output, prompt)
    ending = trace.replay(engine=engine, stop=stop, max_tokens=limit)
    turn = trace.turn_at(ending)
    edges = [edge for span in turn.spans for edge in (span.start, span.end)]
    assert edges == sorted(edges)
    assert sum(turn.counts.values()) <= ending.tokens
    assert len(turn.reasoning.replace("\n", "") + turn.answer) <= len(ending.text)
    assert "<|" not in turn.reasoning + turn.answer


@given(st.lists(st.sampled_from(WORDS), max_size=10).map("".join), st.lists(st.sampled_from(["é", "|x"]), max_size=1))
def test_without_markers_the_answer_is_the_returned_text(output, stop):
    trace = traced(output, stop=stop)
    assert trace.turn.answer == trace.ending.text
