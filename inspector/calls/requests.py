"""A request to any provider, read as chat messages or a raw prompt, with tools in OpenAI's shape and its settings."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from inspector.calls.call import Api
from inspector.trace.request import Message

Body = dict[str, Any]

LIMIT_NAMES = (
    *("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"),
    *("num_predict", "n_predict", "max_new_tokens"),
)
STOP_NAMES = ("stop", "stop_sequences", "stopSequences")
SETTINGS_GROUPS = ("generationConfig", "generation_config", "config", "inferenceConfig", "options")
"""The objects in which Gemini, its SDK, Bedrock and Ollama keep their settings."""

_SAMPLING_NAMES = {
    **{name: name for name in ("temperature", "top_k", "top_p", "min_p", "repetition_penalty", "min_tokens", "seed")},
    **{name: name for name in ("frequency_penalty", "presence_penalty")},
    "repeat_penalty": "repetition_penalty",
    "random_seed": "seed",
}
PORTABLE_FIELDS = ("response_format", "reasoning_effort")
"""The fields of an extra body that a log or a link may bring. Any other could hold a secret, or reroute a gateway."""
_NOT_CARRIED = (
    *("logit_bias", "format", "response_schema"),
    *("response_json_schema", "response_mime_type", "output_config", "output_format", "grammar", "json_schema"),
    *("tool_choice", "reasoning", "thinking", "thinking_config", "think", "stop_token_ids"),
    *("ignore_eos", "previous_response_id", "conversation", "cached_content", "suffix"),
)
"""Settings that shape an answer, and that a trace's request has no place for."""
_ROLES = {"model": "assistant", "developer": "system", "function": "tool"}
_SCHEMA_NAMES = ("parameters", "input_schema", "parameters_json_schema")


@dataclass(slots=True, kw_only=True)
class CallRequest:
    prompt: str | tuple[Message, ...] = ()
    """Raw text, or the messages of a chat."""
    tools: list[Body] = field(default_factory=list)
    template_args: Body = field(default_factory=dict)
    extra_body: Body = field(default_factory=dict)
    sampling: dict[str, float] = field(default_factory=dict)
    stop: tuple[str, ...] = ()
    max_tokens: int | None = None
    left_out: list[str] = field(default_factory=list)
    """What the request holds that has no place here, such as images."""


def read_request(body: Body, api: Api | None = None) -> CallRequest:
    """A field of the wrong type is passed over: the provider may have refused this very request."""
    fields = _fields(body)
    for group in (*SETTINGS_GROUPS, "additionalModelRequestFields", "extra_body"):
        fields = _fields(body.get(group)) | {name: it for name, it in fields.items() if it is not None}
    left_out = [name for name in _NOT_CARRIED if fields.get(name) and fields[name] not in ("auto", "text/plain")]
    if _fields(_fields(fields.get("text")).get("format")).get("type", "text") != "text":
        left_out.append("text.format")
    limits = (fields.get(_snake_case(name)) for name in LIMIT_NAMES)
    return CallRequest(
        prompt=_prompt(fields, api, left_out),
        tools=_tools(fields, left_out),
        template_args=_as_object(fields.get("chat_template_kwargs")),
        extra_body={name: fields[name] for name in PORTABLE_FIELDS if fields.get(name)},
        sampling={ours: fields[it] for it, ours in _SAMPLING_NAMES.items() if type(fields.get(it)) in (int, float)},
        stop=stop_list(fields.get("stop") or fields.get("stop_sequences")),
        max_tokens=next((limit for limit in limits if type(limit) is int and limit > 0), None),
        left_out=list(dict.fromkeys(left_out)),
    )


def stop_list(given: object) -> tuple[str, ...]:
    return tuple(it for it in _as_list(given) if isinstance(it, str) and it)


def _prompt(fields: Body, api: Api | None, left_out: list[str]) -> str | tuple[Message, ...]:
    turns = fields.get("messages") or fields.get("contents") or fields.get("input")
    if not turns:
        turns, *others = _as_list(fields.get("prompt")) or [""]
        if not isinstance(turns, str):
            left_out.append("a prompt that is not text")
            return ()
        left_out += ["every prompt but the first"] if others else []
        if api != "ollama" or fields.get("raw"):  # Ollama puts a prompt through the chat template
            return turns
        left_out += ["images"] if fields.get("images") else []
    system = fields.get("system") or fields.get("system_instruction") or fields.get("instructions")
    messages = _messages({"role": "system", "content": _fields(system).get("parts", system)}, left_out)
    for turn in _as_list(turns):
        for message in _messages(turn, left_out):
            # The Responses API lists each call of one turn as an item of its own.
            if "tool_calls" in message and not message["content"] and messages and messages[-1]["role"] == "assistant":
                messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
            else:
                messages.append(message)
    return tuple(messages)


def _messages(turn: object, left_out: list[str]) -> list[Message]:
    """One turn. Each tool result in it becomes a message of its own."""
    fields = _fields(turn)
    if not fields.keys() & {"role", "parts"}:  # bare text, or an item of the Responses API
        fields = {"role": "assistant" if _tool_call(fields) else "user", "content": [turn]}
    role = str(fields.get("role") or "user")
    texts, results = [], []
    calls = [
        _call(it.get("id"), _fields(it.get("function"))) for it in map(_fields, _as_list(fields.get("tool_calls")))
    ]
    calls += [_call(None, _fields(fields["function_call"]))] if fields.get("function_call") else []
    left_out += ["images"] if fields.get("images") else []
    for part in _as_list(fields.get("content") or fields.get("parts")):
        if call := _tool_call(_fields(part)):
            calls.append(call)
        elif result := _tool_result(_fields(part), left_out):
            results.append(result)
        else:
            texts.append(_text(part, left_out))
    message: Message = {"role": _ROLES.get(role, role), "content": "\n".join(filter(None, texts))}
    message |= {"tool_calls": calls} if calls else {}
    message |= {"tool_call_id": fields["tool_call_id"]} if fields.get("tool_call_id") else {}
    is_kept = message["content"] or calls or (message["role"] == "tool" and not results)
    return [*results, message] if is_kept else results


def _text(part: object, left_out: list[str]) -> str:
    if isinstance(part, str):
        return part
    fields = _fields(part)
    kind = str(fields.get("type") or next(iter(fields), ""))
    if fields.get("thought") or re.search("thinking|reasoning", kind):
        left_out.append("earlier reasoning")
    elif isinstance(text := fields.get("text", fields.get("refusal")), str):
        return text
    elif "json" in fields:
        return json.dumps(fields["json"], ensure_ascii=False)
    elif kind and kind != "cache_point":
        left_out.append("images" if "image" in kind else f"{kind[:40]} parts")
    return ""


def _tool_call(part: Body) -> Body | None:
    is_call = part.get("type") in ("tool_use", "function_call")
    call = part if is_call else _fields(part.get("tool_use") or part.get("function_call"))
    return _call(call.get("call_id") or call.get("tool_use_id") or call.get("id"), call) if call else None


def _call(call_id: object, function: Body) -> Body:
    arguments: object = next(
        (function[it] for it in ("arguments", "input", "args") if function.get(it) is not None), {}
    )
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    name = str(function.get("name") or "")
    return {"id": str(call_id or name), "type": "function", "function": {"name": name, "arguments": written}}


def _tool_result(part: Body, left_out: list[str]) -> Message | None:
    is_result = part.get("type") in ("tool_result", "function_call_output")
    if not (result := part if is_result else _fields(part.get("tool_result") or part.get("function_response"))):
        return None
    parts = [{"json": result["response"]}] if "response" in result else result.get("content") or result.get("output")
    call_id = result.get("call_id") or result.get("tool_use_id") or result.get("id") or result.get("name") or ""
    content = "\n".join(filter(None, (_text(it, left_out) for it in _as_list(parts))))
    return {"role": "tool", "content": content, "tool_call_id": str(call_id)}


def _tools(fields: Body, left_out: list[str]) -> list[Body]:
    tools = []
    given = fields.get("tools") or fields.get("functions") or _fields(fields.get("tool_config")).get("tools")
    for tool in map(_fields, _as_list(given)):
        declared = tool.get("function_declarations") or tool.get("function") or tool.get("tool_spec") or tool
        for function in map(_fields, _as_list(declared)):
            schema = next((function[name] for name in _SCHEMA_NAMES if function.get(name)), None)
            if not function.get("name") or (not schema and function.get("type", "function") != "function"):
                left_out += [] if "cache_point" in function else ["tools that are not functions"]
                continue
            schema = _as_object(schema).get("json") if "tool_spec" in tool else schema
            described = {"description": function["description"]} if function.get("description") else {}
            parameters = _json_schema(schema) if schema else {"type": "object", "properties": {}}
            tools.append(
                {"type": "function", "function": {"name": function["name"], **described, "parameters": parameters}}
            )
    return tools


def _json_schema(schema: Any) -> Any:
    """Gemini writes the names of types in capitals."""
    if isinstance(schema, list):
        return [_json_schema(it) for it in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: it.lower() if key == "type" and isinstance(it, str) else _json_schema(it) for key, it in schema.items()
    }


def _fields(value: object) -> Body:
    """An object with its own keys in snake case, since Gemini takes both spellings."""
    return {_snake_case(name): it for name, it in _as_object(value).items()}


def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _as_object(value: object) -> Body:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
