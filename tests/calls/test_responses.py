import json
import random
import subprocess
import sys

import pytest

from inspector.calls.events import Entry, ToolCallNumbers
from inspector.calls.providers import ollama, openai_chat
from inspector.calls.responses import read_calls, read_events
from inspector.common.errors import InspectorError
from inspector.trace.tool_calls import ToolCall, streamed_calls

PARIS = ToolCall("weather", '{"city": "Paris"}')
FUNCTION = {"name": "weather", "arguments": PARIS.arguments}
CITY = {"city": "Paris"}


def encoded(value):
    return json.dumps(value).encode()


def one(response, request=None, status=None):
    [call] = read_calls(encoded(response), None if request is None else encoded(request), status)
    return call


def sse(events, newline="\n"):
    return "".join(f"data: {json.dumps(event)}{newline}{newline}" for event in events)


def chat(reason="stop", message=None, usage=None, **choice):
    choice = {"index": 0, "message": message or {"content": "Hi"}, "finish_reason": reason} | choice
    return {"model": "m", "choices": [choice], "usage": usage or {"prompt_tokens": 5, "completion_tokens": 9}}


def chunk(delta, reason=None, index=0, **choice):
    return {"model": "m", "choices": [{"index": index, "delta": delta, "finish_reason": reason} | choice]}


def claude(reason="end_turn", content=({"type": "text", "text": "Hi"},), **fields):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 3, "output_tokens": 9}
    return {"type": "message", "model": "m", "content": content, "stop_reason": reason, "usage": usage} | fields


def gemini(reason="STOP", parts=({"text": "Hi"},), **candidate):
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 6, "thoughtsTokenCount": 3, "totalTokenCount": 14}
    return {"candidates": [{"content": {"parts": parts}, "finishReason": reason} | candidate], "usageMetadata": usage}


def converse(reason="end_turn", content=({"text": "Hi"},)):
    usage = {"inputTokens": 5, "outputTokens": 9}
    return {"output": {"message": {"content": content}}, "stopReason": reason, "usage": usage}


def said(**part):
    return {"type": "message", "content": [{"type": "output_text"} | part]}


def responses(status="completed", output=None, why=None, **fields):
    body = {"object": "response", "status": status, "error": None, "incomplete_details": why and {"reason": why}}
    usage = {"input_tokens": 5, "output_tokens": 9}
    return body | {"output": [said(text="Hi")] if output is None else output, "usage": usage} | fields


def llama(reason="stop", **fields):
    return {"model": "m", "done": True, "done_reason": reason, "prompt_eval_count": 5, "eval_count": 9} | fields


def native(reason, **fields):
    return {"content": "Hi", "stop": True, "stop_type": reason, "tokens_predicted": 9, "tokens_evaluated": 5} | fields


# The same turn in every API: reasoning, an answer and a tool call, in nine tokens after five.
RESPONSE_ITEMS = [
    {"type": "reasoning", "summary": [{"text": "Hm"}]},
    said(text="Hi"),
    {"type": "function_call", "call_id": "a"} | FUNCTION,
]
GEMINI_PARTS = [{"text": "Hm", "thought": True}, {"text": "Hi"}, {"functionCall": {"name": "weather", "args": CITY}}]
OLLAMA_CALLS = [{"function": {"name": "weather", "arguments": CITY}}]
WHOLE = {
    "openai-chat": chat("tool_calls", {"reasoning": "Hm", "content": "Hi", "tool_calls": [{"function": FUNCTION}]}),
    "openai-responses": responses(output=RESPONSE_ITEMS),
    "anthropic": claude(
        "tool_use",
        [
            {"type": "thinking", "thinking": "Hm"},
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "name": "weather", "input": CITY},
        ],
    ),
    "gemini": gemini(parts=GEMINI_PARTS),
    "bedrock-converse": converse(
        "tool_use",
        [
            {"reasoningContent": {"reasoningText": {"text": "Hm"}}},
            {"text": "Hi"},
            {"toolUse": {"name": "weather", "input": CITY}},
        ],
    ),
    "ollama": llama(message={"thinking": "Hm", "content": "Hi", "tool_calls": OLLAMA_CALLS}),
}
HALVES = (PARIS.arguments[:5], PARIS.arguments[5:])
STREAMS = {
    "openai-chat": [
        {"model": "", "created": 0, "choices": [], "prompt_filter_results": []},
        chunk({"reasoning_content": "Hm"}),
        chunk({"content": "H"}),
        chunk({"content": "i"}),
        chunk({"tool_calls": [{"index": 0, "function": {"name": "weather", "arguments": HALVES[0]}}]}),
        chunk({"tool_calls": [{"index": 0, "function": {"arguments": HALVES[1]}}]}),
        chunk({}, "tool_calls") | {"x_groq": {"usage": {"prompt_tokens": 5, "completion_tokens": 9}}},
    ],
    "openai-responses": [
        {"type": "response.created", "response": responses("in_progress", [], usage=None)},
        {"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": "Hm"},
        {"type": "response.output_text.delta", "output_index": 1, "delta": "Hi"},
        {"type": "response.output_item.added", "output_index": 2, "item": RESPONSE_ITEMS[2] | {"arguments": ""}},
        *({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": it} for it in HALVES),
        {"type": "response.completed", "response": responses(output=[])},
    ],
    "anthropic": [
        {"type": "message_start", "message": claude(None, [], usage={"input_tokens": 5, "output_tokens": 1})},
        {"type": "ping"},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "Hm"}},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 1, "delta": {"text": "Hi"}},
        {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "name": "weather"}},
        *({"type": "content_block_delta", "index": 2, "delta": {"partial_json": it}} for it in HALVES),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
    ],
    "gemini": [
        *({"candidates": [{"content": {"parts": [part]}}]} for part in GEMINI_PARTS),
        gemini(parts=[{"text": ""}]),
    ],
    "bedrock-converse": [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": "Hm"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"text": "Hi"}}},
        {"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": {"name": "weather"}}}},
        *({"contentBlockDelta": {"contentBlockIndex": 2, "delta": {"toolUse": {"input": it}}}} for it in HALVES),
        {"metadata": {"usage": {"inputTokens": 5, "outputTokens": 9}}},
        {"messageStop": {"stopReason": "tool_use"}},
    ],
    "ollama": [
        {"model": "m", "done": False, "message": {"thinking": "Hm"}},
        {"model": "m", "done": False, "message": {"content": "Hi"}},
        {"model": "m", "done": False, "message": {"tool_calls": OLLAMA_CALLS}},
        llama(message={"content": ""}),
    ],
}
FRAMINGS = {
    "events": lambda events: events,
    "sse": sse,
    "sse with names": lambda events: (
        ": wait\r\n\r\n" + sse(events, "\r\n").replace("data: ", "event: e\r\ndata:") + "data: [DONE]\r\n\r\n"
    ),
    "sse without blank lines": lambda events: sse(events).replace("\n\n", "\n"),
    "sse over lines": lambda events: "".join(
        "".join(f"data: {line}\n" for line in json.dumps(event, indent=1).splitlines()) + "\n" for event in events
    ),
    "ndjson": lambda events: "\n".join(map(json.dumps, events)),
    "array": lambda events: json.dumps(events, indent=2),
}


def assert_is_the_turn(response, api, streamed):
    call = one(response)
    assert (call.api, call.outcome, call.streamed, call.has_text) == (api, "tool_call", streamed, True)
    assert (call.reasoning, call.answer, call.tool_calls) == ("Hm", "Hi", (PARIS,))
    assert (call.output_tokens, call.prompt_tokens) == (9, 5)
    events = read_events(encoded(response))
    assert "".join(event.text for event in events) == "HmHi"
    assert "".join(event.reasoning for event in events) == "Hm"
    assert streamed_calls(delta for event in events for delta in event.calls) == [PARIS]
    assert (events[-1].finish_reason, events[-1].generated) == ("tool_calls", 9)


@pytest.mark.parametrize("api", WHOLE)
def test_a_whole_response_reads_the_same_in_every_api(api):
    assert_is_the_turn(WHOLE[api], api, streamed=False)
    assert_is_the_turn(json.dumps(WHOLE[api], indent=1), api, streamed=False)


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_reads_as_the_whole_response_does(api, framing):
    assert_is_the_turn(FRAMINGS[framing](STREAMS[api]), api, streamed=True)


def test_botos_envelope_is_opened():
    assert_is_the_turn({"ResponseMetadata": {}, "stream": STREAMS["bedrock-converse"]}, "bedrock-converse", True)


@pytest.mark.parametrize("framing", ["sse", "ndjson", "array"])
@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_cut_anywhere_is_interrupted_and_keeps_what_came(api, framing):
    text = FRAMINGS[framing](STREAMS[api])
    first = len(FRAMINGS[framing](STREAMS[api][:1]))
    for length in random.Random(0).sample(range(first + 5, len(text.rstrip("\n] "))), 60):
        call = one(text[:length])
        assert (call.api, call.outcome, call.reported_reason, call.streamed) == (api, "interrupted", None, True)
        assert "Hi".startswith(call.answer)
        assert call.output_tokens in (None, 9)
    assert one(text.rstrip("\n] ")[:-1]).tool_calls == (PARIS,)


def test_a_broken_event_in_mid_stream_makes_the_text_unknown():
    call = one(sse([chunk({"content": "a"})]) + 'data: {"choi\n\n' + sse([chunk({}, "stop")]))
    assert (call.outcome, call.has_text) == ("finished", False)


CUT_CALL = {"tool_calls": [{"function": {"name": "weather", "arguments": '{"ci'}}]}
SHELL = {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}}


@pytest.mark.parametrize(
    ("response", "outcome", "reported", "is_inferred"),
    [
        (chat(), "finished", "stop", False),
        (chat("eos"), "finished", "eos", False),
        (chat("length"), "max_tokens", "length", False),
        (chat("model_length"), "context_limit", "model_length", False),
        (chat("content_filter"), "filtered", "content_filter", False),
        (chat("abort"), "interrupted", "abort", False),
        (chat("sleepy"), "unknown", "sleepy", False),
        (chat(None), "unknown", None, False),
        (chat(stop_reason="###"), "stop_sequence", "stop", True),
        (chat(stop_reason="end_turn"), "finished", "stop", False),
        (chat(matched_stop=2), "finished", "stop", False),
        (chat(native_finish_reason="MAX_TOKENS"), "max_tokens", "stop", True),
        (chat(native_finish_reason="sleepy"), "finished", "stop", False),
        (chat("error", error={"code": 502, "message": "Gone"}), "error", "error", False),
        (chat() | {"error": {}}, "finished", "stop", False),
        (chat(message={"function_call": FUNCTION}), "tool_call", "stop", True),
        (chat(message={"refusal": "No."}), "filtered", "stop", True),
        ({"choices": [{"text": "Hi", "finish_reason": "length"}]}, "max_tokens", "length", False),
        (responses("incomplete", why="max_output_tokens"), "max_tokens", "max_output_tokens", False),
        (responses("incomplete", why="content_filter"), "filtered", "content_filter", False),
        (responses("incomplete"), "unknown", "incomplete", False),
        (responses("queued", []), "unknown", "queued", True),
        (responses("failed", error={"code": "server_error", "message": "Gone"}), "error", "failed", False),
        (responses(output=[SHELL]), "tool_call", "completed", True),
        (responses(output=[SHELL, {"type": "shell_call_output", "call_id": "a"}]), "finished", "completed", False),
        (claude("stop_sequence", stop_sequence="###"), "stop_sequence", "stop_sequence", False),
        (claude("pause_turn"), "interrupted", "pause_turn", False),
        (claude("refusal", []), "filtered", "refusal", False),
        (claude("model_context_window_exceeded"), "context_limit", "model_context_window_exceeded", False),
        (claude(content=[{"type": "server_tool_use", "name": "web_search"}]), "finished", "end_turn", False),
        (gemini("MAX_TOKENS"), "max_tokens", "MAX_TOKENS", False),
        (gemini(2), "max_tokens", "MAX_TOKENS", False),
        (gemini("RECITATION"), "filtered", "RECITATION", False),
        (gemini("MALFORMED_FUNCTION_CALL"), "error", "MALFORMED_FUNCTION_CALL", False),
        (gemini("OTHER"), "unknown", "OTHER", False),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "filtered", "OTHER", True),
        ({"candidates": None, "prompt_feedback": {"block_reason": "SAFETY"}}, "filtered", "SAFETY", True),
        (converse("guardrail_intervened"), "filtered", "guardrail_intervened", False),
        (converse("malformed_tool_use"), "error", "malformed_tool_use", False),
        (llama("length", response="Hi"), "max_tokens", "length", False),
        (llama("load", response=""), "unknown", "load", False),
        (native("eos"), "finished", "eos", False),
        (native("word", stopping_word="###"), "stop_sequence", "word", False),
        (native("limit"), "max_tokens", "limit", False),
        (native("limit", truncated=True), "context_limit", "limit", True),
    ],
)
def test_outcomes(response, outcome, reported, is_inferred):
    call = one(response)
    assert (call.outcome, call.reported_reason, bool(call.inferred)) == (outcome, reported, is_inferred)


def test_a_tool_call_is_cut_only_when_it_is_broken_and_at_the_limit():
    assert one(chat("tool_calls", CUT_CALL), {"max_tokens": 9}).outcome == "max_tokens"
    assert one(chat("tool_calls", CUT_CALL), {"max_tokens": 10}).outcome == "tool_call"
    assert one(WHOLE["openai-chat"], {"max_tokens": 9}).outcome == "tool_call"
    custom = {"tool_calls": [{"custom": {"name": "sql", "input": "SELECT 1"}}]}
    call = one(chat("tool_calls", custom), {"max_tokens": 9})
    assert (call.outcome, call.tool_calls) == ("tool_call", (ToolCall("sql", '{"input": "SELECT 1"}'),))


def test_stop_is_ambiguous_only_where_a_stop_sequence_may_have_acted():
    assert one(chat()).may_be_stop_sequence
    assert one(gemini(), {"generationConfig": {"stopSequences": ["#"]}}).may_be_stop_sequence
    assert not one(chat(), {}).may_be_stop_sequence
    assert not one(chat(stop_reason=2), {"stop": "#"}).may_be_stop_sequence
    assert not one(claude(), {"stop_sequences": ["#"]}).may_be_stop_sequence
    assert one(chat(stop_reason="STOP"), {"stop": "STOP"}).outcome == "stop_sequence"


@pytest.mark.parametrize(
    ("response", "status", "reported"),
    [
        ({"error": {"message": "Gone", "code": "context_length_exceeded"}}, 400, "context_length_exceeded"),
        ({"error": {"message": "Gone", "code": 502}}, 200, None),
        ({"type": "error", "error": {"type": "overloaded_error", "message": "Gone"}}, None, "overloaded_error"),
        ([{"error": {"code": 429, "message": "Gone", "status": "RESOURCE_EXHAUSTED"}}], None, "RESOURCE_EXHAUSTED"),
        ({"object": "error", "message": "Gone", "type": "BadRequestError", "code": 400}, None, "BadRequestError"),
        ({"Error": {"Message": "Gone", "Code": "ThrottlingException"}}, None, "ThrottlingException"),
        ({"error": "Gone"}, None, None),
        ({"message": "Gone"}, 400, None),
        ("Gone", 502, None),
        (sse([chunk({"content": "Hi"}), {"error": {"message": "Gone"}}]), 200, None),
        (sse(STREAMS["gemini"][:2]) + json.dumps({"error": {"message": "Gone"}}, indent=1), 200, None),
        (sse([*STREAMS["anthropic"][:4], {"type": "error", "error": {"message": "Gone"}}]), 200, None),
        (sse([*STREAMS["openai-responses"][:3], {"type": "error", "code": "busy", "message": "Gone"}]), 200, "busy"),
        ([*STREAMS["bedrock-converse"][:3], {"throttlingException": {"message": "Gone"}}], 200, "throttlingException"),
        ([*STREAMS["ollama"][:2], {"error": "Gone"}], 200, None),
    ],
)
def test_errors(response, status, reported):
    call = one(response, {"model": "m"}, status)
    assert (call.outcome, call.error, call.reported_reason, call.model) == ("error", "Gone", reported, "m")


def test_an_error_that_follows_the_limit_does_not_hide_it():
    call = one(sse([chunk({"content": "Hi"}, "length"), {"error": {"message": "Token limit reached"}}]))
    assert (call.outcome, call.error) == ("max_tokens", "Token limit reached")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"null", "empty"),
        (b"7", "not a response"),
        (b'{"message": "started"}', "not a response"),
        (b'{"model": "m", "messages": [], "stream": true, "stop": ["a"]}', "not a response"),
        (b'{"object": "list", "data": [{"embedding": [0.1]}]}', "not a response"),
        (b"[1, 2]", "no events"),
        (b'"Hello"', "plain text"),
        (encoded('{"choices": ['), "cut or broken"),
        (b'{"choices": [', "cannot be read"),
        pytest.param(b'{"a":' * 100_000, "nested too deeply", id="deep"),
        *(pytest.param(encoded([it, it]), "several", id=api) for api, it in WHOLE.items() if api != "gemini"),
        pytest.param(encoded([gemini() | {"responseId": it} for it in "ab"]), "several", id="gemini"),
    ],
)
def test_what_is_no_response_is_refused_with_its_cause(data, cause):
    for read in (read_calls, read_events):
        with pytest.raises(InspectorError, match=cause):
            read(data)


def test_several_choices_share_one_count():
    usage = {"choices": [], "usage": {"completion_tokens": 9}}
    stream = [chunk({"content": "b"}, index=1), chunk({"content": "a"}, "stop"), chunk({}, "length", index=1), usage]
    calls = read_calls(encoded(stream))
    assert [(it.choice, it.answer, it.outcome) for it in calls] == [(0, "a", "finished"), (1, "b", "max_tokens")]
    assert {(it.choices, it.output_tokens, it.all_output_tokens) for it in calls} == {(2, None, 9)}
    assert [(event.text, event.generated) for event in read_events(encoded(stream))] == [("a", None), ("", None)]


@pytest.mark.parametrize(
    ("model", "total", "reasoning", "output"),
    [("gpt", 14, 4, 9), ("grok", 18, 4, 13), ("gemini-2.5-pro", 18, None, 13), ("other", 18, None, 9)],
)
def test_output_tokens_include_reasoning_once(model, total, reasoning, output):
    usage = {"prompt_tokens": 5, "completion_tokens": 9, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    assert one(chat(usage=usage) | {"model": model}).output_tokens == output


def test_the_gemini_sdks_dump_reads_the_same():
    blank = {"text": None, "thought": None, "function_call": None, "inline_data": None}
    parts = [blank | it for it in (*GEMINI_PARTS[:2], {"function_call": {"name": "weather", "args": CITY}})]
    candidate = {"content": {"parts": parts}, "finish_reason": "STOP", "index": None, "logprobs_result": None}
    usage = {"prompt_token_count": 5, "candidates_token_count": 6, "thoughts_token_count": 3}
    assert_is_the_turn({"candidates": [candidate], "usage_metadata": usage, "prompt_feedback": None}, "gemini", False)


def test_the_openai_sdks_dumps_read_the_same():
    from openai.types.chat import ChatCompletion, ChatCompletionChunk
    from openai.types.responses import Response

    def dumped(kind, value):
        return kind.construct(**value).model_dump(warnings=False)

    assert_is_the_turn(dumped(ChatCompletion, WHOLE["openai-chat"]), "openai-chat", False)
    assert_is_the_turn([dumped(ChatCompletionChunk, it) for it in STREAMS["openai-chat"]], "openai-chat", True)
    assert_is_the_turn(dumped(Response, WHOLE["openai-responses"]), "openai-responses", False)


@pytest.mark.parametrize(
    "request_",
    [
        {"max_tokens": 7, "stop": "#", "response_format": {"type": "json_object"}},
        {"max_completion_tokens": 7, "max_tokens": None, "stop": ["#"], "guided_json": {}},
        {"max_output_tokens": "7", "stop": ["#"], "text": {"format": {"type": "json_schema"}}},
        {"n_predict": 7.0, "stop": ["#"], "json_schema": {}},
        {"max_tokens": 7, "stop_sequences": ["#"], "output_config": {"format": {"type": "json_schema"}}},
        {"generationConfig": {"maxOutputTokens": 7, "stopSequences": ["#"], "responseMimeType": "application/json"}},
        {"config": {"max_output_tokens": 7, "stop_sequences": ["#"], "response_mime_type": "application/json"}},
        {
            "inferenceConfig": {"maxTokens": 7, "stopSequences": ["#"]},
            "outputConfig": {"textFormat": {"type": "json_schema"}},
        },
        {"options": {"num_predict": 7, "stop": ["#"]}, "format": "json"},
    ],
)
def test_every_spelling_of_a_request(request_):
    for given in (request_, json.dumps(request_)):
        call = one(chat(), given)
        assert (call.max_tokens, call.stop, call.wants_json, call.request) == (7, ("#",), True, encoded(given))


@pytest.mark.parametrize(
    "request_", [{"max_tokens": -1}, {"options": {"num_predict": 0}}, {"response_format": {"type": "text"}}, [], "Hi"]
)
def test_requests_that_set_nothing(request_):
    call = one(chat(), request_)
    assert (call.max_tokens, call.stop, call.wants_json) == (None, (), False)


def test_an_odd_field_costs_only_itself():
    response = chat(message={"content": "a\ud800b", "reasoning": {"effort": 1}}, logprobs={"x": float("-inf")})
    call = one(response | {"created": {}, "usage": {"completion_tokens": "9", "prompt_tokens": []}})
    assert (call.outcome, call.answer, call.output_tokens, call.prompt_tokens) == ("finished", "a?b", 9, None)
    assert one(sse([chunk({"content": "a\ud800"}, "stop")])).answer == "a?"


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


def test_any_field_of_any_type_gives_a_call_or_a_clear_error():
    chance = random.Random(0)
    odd = [None, True, -1, 1.5, 10**30, float("nan"), "", "\ud800", [], [None], [[1]], {}, {"a": "\udc00"}]
    samples = [*WHOLE.values(), *STREAMS.values(), *SCORED]
    refused = 0
    for _ in range(2000):
        response = json.loads(json.dumps(chance.choice(samples)))
        holder, key = chance.choice(list(places(response)))
        holder[key] = chance.choice(odd)
        try:
            calls, events = read_calls(encoded(response)), read_events(encoded(response))
        except InspectorError:
            refused += 1
            assert key in ("choices", "done", "model", "stop", "content", "stopReason", "object", "output")
            continue
        for call in calls:
            "".join([call.answer, call.reasoning, *(it.arguments for it in call.tool_calls)]).encode()
        "".join(event.text for event in events).encode()
    assert refused < 100


TOKENS = [{"token": "Hi", "logprob": -0.5, "top_logprobs": [{"token": "Yo", "bytes": [89, 111], "logprob": -2}]}]
SCORED = [
    chat(logprobs={"content": TOKENS}),
    [chunk({"content": "Hi"}, logprobs={"content": TOKENS}), chunk({}, "stop")],
    {
        "choices": [
            {
                "text": "Hi",
                "finish_reason": "stop",
                "logprobs": {"tokens": ["Hi"], "token_logprobs": [-0.5], "top_logprobs": [{"Yo": -2}]},
            }
        ]
    },
    responses(output=[said(text="Hi", logprobs=TOKENS)]),
    [
        {"type": "response.output_text.delta", "delta": "Hi", "logprobs": TOKENS},
        {"type": "response.completed", "response": responses()},
    ],
    gemini(
        logprobsResult={
            "chosenCandidates": [{"token": "Hi", "logProbability": -0.5}],
            "topCandidates": [{"candidates": [{"token": "Yo", "logProbability": -2}]}],
        }
    ),
    llama(response="Hi", logprobs=TOKENS),
    native("eos", completion_probabilities=TOKENS),
]


@pytest.mark.parametrize("response", SCORED)
def test_logprobs_become_entries(response):
    text, last = read_events(encoded(response))
    assert (text.text, text.generated) == ("Hi", None)
    assert text.entries == [Entry(b"Hi", -0.5, None, (Entry(b"Yo", -2.0),))]
    assert last.finish_reason == "stop"


def test_a_live_ollamas_events():
    events = [ollama.read_event(it) for it in [STREAMS["ollama"][2], *STREAMS["ollama"]]]
    numbers = ToolCallNumbers()
    assert streamed_calls(delta for event in events for delta in numbers.renumber(event.calls)) == [PARIS, PARIS]
    assert (events[-1].finish_reason, events[-1].generated) == ("stop", 9)
    for read in (ollama.read_event, openai_chat.read_event):
        with pytest.raises(ValueError, match="it "):
            read({"error": "Gone"})


def test_reading_needs_no_heavy_library():
    heavy = "{'pydantic', 'pandas', 'openai', 'torch'}"
    code = f"import sys, inspector.calls.responses; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
