import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.calls.request_fixes import corrected
from inspector.calls.requests import read_request
from inspector.ui.logs.inspect_fields import inspect_fields

SCHEMA = {"type": "object", "properties": {"cityName": {"type": "string"}}}
FUNCTION = {"name": "weather", "parameters": SCHEMA}
ARGUMENTS, WRITTEN, RESULT = {"cityName": "Oslo"}, '{"cityName": "Oslo"}', '{"sky": "grey"}'
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": WRITTEN}}
MESSAGES = (
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Oslo?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": RESULT, "tool_call_id": "c1"},
)
TOOLS = [{"type": "function", "function": FUNCTION}]
REQUESTS = {
    "openai-chat": {"messages": list(MESSAGES), "tools": TOOLS, "max_completion_tokens": 9, "stop": "X", "top_p": 0.5},
    "openai-responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Oslo?"}]},
            {"type": "function_call", "id": "fc", "call_id": "c1", "name": "weather", "arguments": WRITTEN},
            {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        ],
        "tools": [{"type": "function", **FUNCTION}],
        "max_output_tokens": 9,
        "top_p": 0.5,
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            MESSAGES[1],
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": ARGUMENTS}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]},
        ],
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
        "max_tokens": 9,
        "stop_sequences": ["X"],
        "top_p": 0.5,
    },
    "gemini": {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"text": "Oslo?"}]},
            {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "weather", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "c1", "response": {"sky": "grey"}}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "weather", "parameters": SCHEMA | {"type": "OBJECT"}}]}],
        "generationConfig": {"maxOutputTokens": 9, "stopSequences": ["X"], "topP": 0.5},
    },
    "bedrock-converse": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "user", "content": [{"text": "Oslo?"}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": ARGUMENTS}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"json": {"sky": "grey"}}]}}]},
        ],
        "toolConfig": {"tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}]},
        "inferenceConfig": {"maxTokens": 9, "stopSequences": ["X"], "topP": 0.5},
    },
    "ollama": {
        "messages": [
            *MESSAGES[:2],
            {
                "role": "assistant",
                "tool_calls": [{"id": "c1", "function": {"name": "weather", "arguments": ARGUMENTS}}],
            },
            MESSAGES[3],
        ],
        "tools": TOOLS,
        "options": {"num_predict": 9, "stop": ["X"], "top_p": 0.5},
    },
}


@pytest.mark.parametrize("api", REQUESTS)
def test_one_conversation_reads_the_same_in_every_api(api):
    asked = read_request(REQUESTS[api], api)
    assert (asked.prompt, asked.tools, asked.left_out) == (MESSAGES, TOOLS, [])
    assert (asked.max_tokens, asked.sampling) == (9, {"top_p": 0.5})
    assert asked.stop == (() if api == "openai-responses" else ("X",))


def test_a_prompt_is_raw_unless_ollama_would_template_it():
    assert read_request({"prompt": ["a", "b"]}, "openai-completions").prompt == "a"
    assert read_request({"prompt": "a", "raw": True}, "ollama").prompt == "a"
    assert read_request({"prompt": "Oslo?", "system": "Be brief."}, "ollama").prompt == MESSAGES[:2]


@pytest.mark.parametrize("api", REQUESTS)
def test_a_fix_changes_one_value_in_a_copy(api):
    before = copy.deepcopy(REQUESTS[api])
    fixed = corrected(REQUESTS[api], api, [{"max_tokens": 77}, {"max_tokens": 50}]).request
    assert (repr(fixed), REQUESTS[api]) == (repr(before).replace(": 9", ": 77"), before)


@pytest.mark.parametrize(
    ("api", "body", "added"),
    [
        ("openai-completions", {}, {"max_tokens": 7, "stop": ["Q:"]}),
        ("openai-chat", {"n_predict": -1}, {"n_predict": 7, "stop": ["Q:"]}),
        ("openai-chat", {"model": "o3"}, {"max_completion_tokens": 7}),
        ("openai-chat", {"model": "gpt-6-luna"}, {"max_completion_tokens": 7}),
        ("openai-responses", {}, {"max_output_tokens": 7}),
        ("anthropic", {}, {"max_tokens": 7, "stop_sequences": ["Q:"]}),
        ("gemini", {}, {"generationConfig": {"maxOutputTokens": 7, "stopSequences": ["Q:"]}}),
        (
            "gemini",
            {"generation_config": {}},
            {"generation_config": {"max_output_tokens": 7, "stop_sequences": ["Q:"]}},
        ),
        ("bedrock-converse", {}, {"inferenceConfig": {"maxTokens": 7, "stopSequences": ["Q:"]}}),
        ("ollama", {"options": {"seed": 1}}, {"options": {"seed": 1, "num_predict": 7, "stop": ["Q:"]}}),
    ],
)
def test_a_setting_that_was_absent_gets_the_api_s_spelling(api, body, added):
    assert corrected(body, api, [{"max_tokens": 7}, {"stop": ["Q:"]}]).request == body | added


@pytest.mark.parametrize(
    ("api", "body", "stop", "cause"),
    [
        ("openai-chat", {"stop": list("abcd")}, list("abcde"), "at most 4"),
        ("openai-responses", {}, ["a"], "has no stop sequences"),
        ("anthropic", {}, ["\n"], "only whitespace"),
        (None, {}, ["a"], "unknown"),
    ],
)
def test_a_fix_that_the_api_would_refuse_is_not_written(api, body, stop, cause):
    request, (note,) = corrected(body, api, [{"stop": stop}])
    assert (request, cause in note) == (None, True)


def test_stop_lists_are_merged():
    assert corrected({"stop": ["a", "b"]}, "openai-chat", [{"stop": ["b"]}, {"stop": list("abc")}]).request == {
        "stop": ["b", "c"]
    }
    assert corrected({"stop": "a", "n": 1}, "openai-chat", [{"stop": []}]).request == {"n": 1}
    assert corrected({"stop": "a"}, "openai-chat", []) == (None, ())


def test_inspect_gets_what_it_can_take_and_says_what_it_cannot():
    image = {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {}}]}
    body = {"messages": [image], "max_tokens": 10**6, "temperature": 1, "top_k": -1, "seed": -5}
    fields, remarks = inspect_fields(read_request(body | {"chat_template_kwargs": {"chat_template": "x"}}))
    assert [fields[it] for it in ("prompt", "max_tokens", "temperature", "template_args")] == ["Hi", 65_536, 1.0, ""]
    assert remarks == "max_tokens is 65,536, down from 1,000,000. Left out: images, seed -5 and chat_template."
    assert "model" not in fields


NAMES = "messages contents input prompt system role content parts type text tools function name tool_calls toolUse"
NAMES += " toolResult toolSpec inputSchema options generationConfig stop max_tokens seed temperature format tool_choice"
KEYS = st.sampled_from(NAMES.split())
JSON = st.recursive(
    st.none() | st.integers(-2, 9) | st.floats(0, 2) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(KEYS, JSON, max_size=5), st.sampled_from(list(REQUESTS)))
def test_any_request_can_be_read_and_corrected(body, api):
    inspect_fields(read_request(body, api))
    assert read_request(corrected(body, api, [{"max_tokens": 77}]).request, api).max_tokens == 77
