import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.calls.log_files import LogFile, read_row

MESSAGES = [{"role": "user", "content": "Count."}]
REQUEST = {"model": "m", "messages": MESSAGES, "max_tokens": 2}
CUT = {
    "object": "chat.completion",
    "created": 1_600_000_000,
    "model": "m",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "1 2"}, "finish_reason": "length"}],
    "usage": {"prompt_tokens": 5, "completion_tokens": 2},
}
CLAUDE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "1 2"}],
    "stop_reason": "max_tokens",
    "usage": {"output_tokens": 2},
}
BARE = [
    CUT,
    CLAUDE,
    {
        "object": "response",
        "status": "incomplete",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"},
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "1 2"}]}],
        "usage": {"output_tokens": 2},
    },
    {
        "candidates": [{"content": {"parts": [{"text": "1 2"}]}, "finishReason": "MAX_TOKENS"}],
        "usageMetadata": {"candidatesTokenCount": 2},
    },
    {"output": {"message": {"content": [{"text": "1 2"}]}}, "stopReason": "max_tokens", "usage": {"outputTokens": 2}},
    {"model": "m", "response": "1 2", "done": True, "done_reason": "length", "eval_count": 2},
    {"model": "m", "message": {"content": "1 2"}, "done": True, "done_reason": "length", "eval_count": 2},
]
LITELLM = {
    "call_type": "acompletion",
    "status": "success",
    "stream": True,
    "startTime": 1_700_000_000.5,
    "model": "m",
    "messages": MESSAGES,
    "response": CUT,
    "model_parameters": {"max_tokens": 2},
    "error_str": None,
}
SPEND = {
    "call_type": "acompletion",
    "spend": 0.1,
    "startTime": "2023-11-14 22:13:20.5",
    "model": "m",
    "completion_tokens": 2,
    "messages": "{}",
    "response": json.dumps(CUT),
    "proxy_server_request": json.dumps(REQUEST),
}
COUNTS = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "m",
    "gen_ai.request.max_tokens": 2,
    "gen_ai.usage.output_tokens": 2,
    "gen_ai.response.finish_reasons": ["length"],
}
CONTENT = {
    "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Count."}]}]),
    "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "1 2"}]}],
}
OPENLLMETRY = {
    "llm.request.type": "chat",
    "gen_ai.request.max_tokens": 2,
    "gen_ai.usage.completion_tokens": 2,
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": "Count.",
    "gen_ai.completion.0.content": "1 2",
    "gen_ai.completion.0.finish_reason": "length",
}


def otlp_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [otlp_value(it) for it in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": otlp_pairs(value)}}
    return {"intValue" if isinstance(value, int) else "stringValue": str(value)}


def otlp_pairs(attributes):
    return [{"key": key, "value": otlp_value(value)} for key, value in attributes.items()]


def export(*spans):
    spans = [{"name": "x", "startTimeUnixNano": "1700000000500000000", "attributes": otlp_pairs(it)} for it in spans]
    resource = {"attributes": otlp_pairs({"service.name": "shop"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def span(attributes, **fields):
    return {"name": "chat m", "attributes": attributes, **fields}


WITH_REQUEST = [
    {"request": REQUEST, "response": CUT, "status": "ok", "done": True},
    {"requestBody": json.dumps(REQUEST), "RESPONSE_BODY": json.dumps(CUT, indent=1)},
    {"input": REQUEST, "output": CUT, "finish_reason": "length"},
    {**CUT, "request": REQUEST},
    {"custom_id": "1", "request": REQUEST, "response": CUT},
    {"prompt": "Count.", "response": "1 2", "stop_reason": "max_tokens", "completion_tokens": "2", "max_tokens": 2},
    LITELLM,
    SPEND,
    span(COUNTS | CONTENT),
    span(OPENLLMETRY),
    export(COUNTS | CONTENT),
    {f"attributes.{key}": value for key, value in (COUNTS | CONTENT).items()},
]
WITHOUT_REQUEST = [
    *BARE,
    {"id": "1", "custom_id": "1", "response": {"status_code": 200, "request_id": "r", "body": CUT}, "error": None},
    {"custom_id": "1", "result": {"type": "succeeded", "message": CLAUDE}},
]


def row_of(row, **options):
    return read_row(json.dumps(row).encode(), **options)


def call_of(row):
    read = row_of(row)
    assert read.problem is None
    [call] = read.calls
    return call


@pytest.mark.parametrize("row", WITH_REQUEST + WITHOUT_REQUEST)
def test_each_wrapper_gives_the_same_call(row):
    call = call_of(row)
    assert (call.outcome, call.answer, call.output_tokens, call.has_text) == ("max_tokens", "1 2", 2, True)
    if row in WITH_REQUEST:
        assert (call.max_tokens, json.loads(bytes(call.request))["messages"]) == (2, MESSAGES)


def test_wrappers_may_be_mixed_in_one_file():
    rows = WITH_REQUEST + WITHOUT_REQUEST
    log = LogFile(name="a.log", content="\n".join(map(json.dumps, rows)).encode())
    assert [row.calls[0].outcome for row in log.rows()] == ["max_tokens"] * len(rows)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"error": {"message": "Oops"}}, "Oops"),
        ({"request": REQUEST, "response": None, "error": "Oops"}, "Oops"),
        ({"request": REQUEST, "exception": {"message": "Oops"}}, "Oops"),
        ({"request": REQUEST, "response": "", "status": "503"}, "503"),
        ({"prompt": "Hi", "finish_reason": None, "error": "Oops"}, "Oops"),
        ({"custom_id": "1", "response": None, "error": {"code": "batch_expired", "message": "Oops"}}, "Oops"),
        ({"custom_id": "1", "response": {"status_code": 500, "body": {"error": {"message": "Oops"}}}}, "Oops"),
        (
            {"custom_id": "1", "result": {"type": "errored", "error": {"type": "error", "error": {"message": "Oops"}}}},
            "Oops",
        ),
        ({"custom_id": "1", "result": {"type": "canceled"}}, "canceled"),
        ({"custom_id": "1", "result": {"type": "expired"}}, "expired"),
        (LITELLM | {"status": "failure", "response": {}, "error_str": "Oops"}, "Oops"),
        (SPEND | {"status": "failure", "metadata": '{"error_information": {"error_message": "Oops"}}'}, "Oops"),
        (span({"gen_ai.operation.name": "chat"}, status={"status_code": "ERROR", "description": "Oops"}), "Oops"),
        (span({"gen_ai.operation.name": "chat", "error.type": "Oops"}), "Oops"),
    ],
)
def test_failures(row, message):
    call = call_of(row)
    assert (call.outcome, message in call.error) == ("error", True)


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        (span(COUNTS), "max_tokens"),
        (span({key: it for key, it in OPENLLMETRY.items() if "content" not in key}), "max_tokens"),
        (span({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 2}), "unknown"),
        ({"finish_reason": "stop", "output_tokens": 2}, "finished"),
        (SPEND | {"response": "{}"}, "unknown"),
        (LITELLM | {"response": json.loads(json.dumps(CUT).replace("1 2", "redacted-by-litellm"))}, "max_tokens"),
    ],
)
def test_text_that_was_not_logged_is_not_an_empty_answer(row, outcome):
    call = call_of(row)
    assert (call.outcome, call.has_text, call.answer, call.output_tokens) == (outcome, False, "", 2)


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        *(("stop", "finished"), ("end_turn", "finished"), ("MAX_TOKENS", "max_tokens"), ("tool_call", "tool_call")),
        *(("tool_use", "tool_call"), ("stop_sequence", "stop_sequence"), ("content_filter", "filtered")),
        *(("SAFETY", "filtered"), ("error", "error"), ("bored", "unknown"), (None, "unknown")),
    ],
)
def test_a_flat_log_may_use_any_providers_word(reason, outcome):
    call = call_of({"finish_reason": reason, "text": "Hi."})
    assert (call.outcome, call.reported_reason, call.api) == (outcome, reason, None)
    assert call.may_be_stop_sequence == (reason == "stop")


@pytest.mark.parametrize("answer", ['{"error": "No such order."}', '{"choices": []}', "[1, 2", "null"])
def test_an_answer_in_json_is_not_taken_for_the_providers_response(answer):
    call = call_of({"response": answer, "finish_reason": "stop"})
    assert (call.outcome, call.answer) == ("finished", answer)


def test_an_export_gives_its_model_calls_alone():
    others = [
        {"http.method": "GET"},
        {"gen_ai.operation.name": "embeddings"},
        COUNTS | {"gen_ai.operation.name": "invoke_agent"},
    ]
    whole = export(COUNTS | {"team": "a"}, *others, OPENLLMETRY)
    for name in ("a.json", "a.jsonl"):
        log = LogFile(name=name, content=json.dumps(whole).encode(), by=["service.name", "attributes.team"])
        assert [(row.line, row.groups) for row in log.rows()] == [(1, ("shop", "a")), (1, ("shop", None))]
    assert "holds 2 calls" in row_of(whole).problem
    assert "no model call" in row_of(LITELLM | {"call_type": "aembedding"}).problem


def test_openllmetrys_reasoning_and_schema():
    thought = {"gen_ai.completion.0.role": "thinking", "gen_ai.completion.0.content": "Hm."}
    thought |= {"gen_ai.completion.1.content": "1 2"}
    call = call_of(span(OPENLLMETRY | thought | {"gen_ai.request.structured_output_schema": '{"type": "object"}'}))
    assert (call.outcome, call.reasoning, call.answer, call.wants_json) == ("max_tokens", "Hm.", "1 2", True)
    assert not call_of(span(OPENLLMETRY | {"gen_ai.request.structured_output_schema": '{"type": "text"}'})).wants_json


def test_a_spans_parts_and_choices():
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "tool_call", "name": "add", "arguments": {"a": 1}}]
    said = [{"parts": parts, "finish_reason": "tool_call"}, {"parts": [{"type": "blob"}], "finish_reason": "stop"}]
    one, two = row_of(span({"gen_ai.output.messages": said, "gen_ai.usage.output_tokens": 9})).calls
    assert (one.outcome, one.reasoning, one.tool_calls[0].arguments) == ("tool_call", "Hm.", '{"a":1}')
    assert (two.outcome, two.has_other_output, two.output_tokens, two.all_output_tokens) == ("finished", True, None, 9)


@pytest.mark.parametrize(
    "time",
    [
        *(1_700_000_000.5, 1_700_000_000_500, 1_700_000_000_500_000, "1700000000500000000"),
        *("2023-11-14T22:13:20.5Z", "2023-11-14 23:13:20.500+01:00", "2023-11-14 22:13:20,500"),
    ],
)
def test_a_wrappers_time_is_the_calls(time):
    assert call_of({"@timestamp": time, "response": CUT}).created == pytest.approx(1_700_000_000.5, abs=1e-3)


def test_times_of_other_wrappers_and_what_is_no_time():
    assert [round(call_of(row).created, 3) for row in (LITELLM, SPEND, export(COUNTS))] == [1_700_000_000.5] * 3
    for other in (0.53, 1200, "soon", "01/02/2024", None, [], "0001-01-01T00:00:00Z"):
        assert call_of({"time": other, "response": CUT}).created == CUT["created"]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@given(st.sampled_from(WITH_REQUEST + WITHOUT_REQUEST), st.data())
def test_a_field_of_any_type_spoils_at_most_its_row(row, data):
    row = json.loads(json.dumps(row))
    holder, key = data.draw(st.sampled_from(list(places(row))))
    holder[key] = data.draw(
        st.sampled_from([None, 0, -1.5, 10**30, True, "", "[", "{'a'", [], [None], [[]], {}, {"a": 1}])
    )
    read = row_of(row, by=["request.messages.0.role"])
    assert bool(read.calls) != bool(read.problem)
