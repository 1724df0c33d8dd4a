"""Reasoning and tool calls in a server's fields."""

import json

import pytest

import inspector
from inspector.analysis.compare_models import figure_rows
from inspector.api.result_files import parse_result, result_json
from inspector.trace.turn import ToolCall
from inspector.trace.verdict import verdict
from tests.backends.test_servers import STOP, codes, traced
from tests.fake_server import DROP, chunk, scored, usage, words

CALLED = chunk("", finish="tool_calls")


def delta(*entries, **fields):
    return chunk("", *entries, delta=fields)


def call(arguments, name=None, index=0, entries=()):
    return delta(*entries, tool_calls=[{"index": index, "function": {"name": name, "arguments": arguments}}])


def spent(total, reasoning):
    return {
        "choices": [],
        "usage": {"completion_tokens": total, "completion_tokens_details": {"reasoning_tokens": reasoning}},
    }


@pytest.mark.parametrize("limit", [9, 128])
def test_a_whole_tool_call_even_one_that_just_fits(fake, limit):
    events = [call("", "save"), call('{"a"'), call(": 1}"), CALLED, usage(9)]
    trace = traced(fake, events, max_tokens=limit, stop=["}"])
    ending = trace.ending
    assert (ending.reason, ending.finish_reason, ending.tokens, ending.text) == ("stop_token", "tool_calls", 9, "")
    assert (trace.turn.tool_calls, trace.turn.tool_call_tokens) == ((ToolCall("save", '{"a": 1}'),), 8)
    assert parse_result(result_json(trace), "it").turn == trace.turn
    assert trace.turn_at(trace.replay(max_tokens=2)).tool_calls == (ToolCall("save", '{"a"'),)


@pytest.mark.parametrize("pieces", [3, 15, 16])
@pytest.mark.parametrize("reported", ["tool_calls", "stop", "length"])
def test_a_call_that_the_limit_cut_whatever_the_server_says(fake, pieces, reported):
    events = [call('{"a": "', "save"), *[call("x", "save")] * (pieces - 1), chunk("", finish=reported), usage(16)]
    trace = traced(fake, events, max_tokens=16)
    assert (trace.ending.reason, trace.ending.finish_reason, trace.reported_reason) == (
        "max_tokens",
        "length",
        reported,
    )
    assert verdict(trace) == "max_tokens cut the output after about 16 tokens. It ended inside a call to “save”."
    assert ("reason_contradicted" in codes(trace)) == (reported != "length")


def test_length_is_contradicted_only_short_of_the_limit_that_was_sent(fake):
    events = [*words("a", "b", "c"), chunk("", finish="length"), usage(3)]
    assert "reason_contradicted" in codes(traced(fake, events, max_tokens=9))
    at_limit = traced(fake, events, max_tokens=3)
    assert "reason_contradicted" not in codes(at_limit.with_brakes(at_limit.brakes_with(None, None, 9)))


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
@pytest.mark.parametrize("stop_tokens", [None, []])
def test_a_replay_does_not_contradict_an_honest_stop(fake, limit, stop_tokens):
    trace = traced(fake, [*words("a", "b"), STOP])
    assert "reason_contradicted" not in codes(trace.with_brakes(trace.brakes_with(None, stop_tokens, limit)))


def test_a_stream_that_breaks_after_the_limit_is_still_whole(fake):
    trace = traced(fake, [*words("a", "b"), DROP], max_tokens=2)
    assert (trace.status, trace.ending.reason, trace.reported_reason) == ("whole", "max_tokens", None)


def test_a_call_with_no_arguments_is_whole(fake):
    assert verdict(traced(fake, [call("", "now"), CALLED])).endswith("It called “now”.")


@pytest.mark.parametrize("second_index", [0, 1])
def test_two_calls(fake, second_index):
    trace = traced(fake, [call("{}", "a"), call({"b": 1}, "b", second_index), CALLED])
    assert trace.turn.tool_calls == (ToolCall("a", "{}"), ToolCall("b", '{"b": 1}'))


def test_a_call_whose_raw_tokens_are_scored(fake):
    head = [delta(scored(token)) for token in ("<tool_call>", '{"name": "f", "arguments": ')]
    tail = [delta(scored(token)) for token in ("}", "</tool_call>")]
    turn = traced(fake, [*head, call("{}", "f", entries=[scored("{}")]), *tail, CALLED]).turn
    assert (turn.tool_calls, turn.answer, turn.ended_inside_call) == ((ToolCall("f", "{}"),), "", False)


@pytest.mark.parametrize(
    "events",
    [
        [delta(reasoning="Hm"), delta(content="Yes")],
        [delta(reasoning_content="Hm", content="Yes")],
        [delta(scored("Hm"), scored("Yes"), reasoning="Hm", content="Yes")],
        [delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"text": "Yes"}])],
        words("<think>", "Hm", "</think>", "Yes"),
        words("Hm", "</think>", "\n", "Yes"),
    ],
)
def test_reasoning_in_any_field(fake, events):
    trace = traced(fake, [*events, STOP])
    assert (trace.turn.reasoning, trace.turn.answer, trace.turn.reasoning_tokens) == ("Hm", "Yes", 1)
    assert trace.reported_reason == "stop"


def test_stop_sequences_match_in_reasoning_that_was_sent(fake):
    trace = traced(fake, [delta(reasoning="Hm. So"), chunk("Yes."), STOP], stop=["."])
    assert (trace.ending.text, trace.turn.ended_in) == ("Hm", "reasoning")


def test_hidden_reasoning_comes_before_the_answer(fake):
    trace = traced(fake, [*map(chunk, "abcdef"), chunk("", finish="length"), spent(300, 294)], max_tokens=300)
    assert verdict(trace) == "max_tokens cut the output after about 300 tokens, 294 of them reasoning."
    assert (trace.turn.answer, trace.turn.ended_in, trace.replay(max_tokens=296).text) == ("abcdef", "answer", "ab")
    assert trace.turn_at(trace.replay(max_tokens=100)).ended_in == "reasoning"


@pytest.mark.parametrize("reported", ["length", "stop"])
def test_hidden_reasoning_that_takes_the_whole_limit(fake, reported):
    trace = traced(fake, [chunk("", finish=reported), spent(300, 300)], max_tokens=300)
    assert (trace.ending.reason, trace.turn.ended_in, trace.turn.reasoning_tokens) == ("max_tokens", "reasoning", 300)


def test_compare_and_forecast_split_the_lengths(fake):
    fake.answer([*map(chunk, "ab"), STOP, spent(13, 10)])
    comparison = inspector.compare([f"m@{fake.url}"], ["One", "Two"])
    rows = figure_rows(comparison.complete)
    assert list(rows)[:4] == ["Mean length", "Of which reasoning", "Of which answer", "Loops"]
    assert (comparison[0].reasoning_tokens.value, comparison[0].answer_tokens.value) == (10, 2)
    forecast = inspector.load("m", server=fake.url).forecast("Hi", samples=2)
    assert "The samples average 13 tokens, 10 of them reasoning." in forecast.summary
    assert json.loads(result_json(forecast))["endings"][0]["reasoning_tokens"] == 10


def test_a_tool_call_is_not_an_empty_answer(fake):
    fake.answer([call("{}", "f"), CALLED])
    assert inspector.compare([f"m@{fake.url}"], ["One", "Two"])[0].empty.value == 0
    assert not inspector.load("m", server=fake.url).forecast("Hi", samples=2).series[0].empty
