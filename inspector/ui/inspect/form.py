"""The Inspect page's controls as plain values, to a request and back. Nothing here touches the session."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from inspector.calls.requests import PORTABLE_FIELDS
from inspector.common.errors import InspectorError
from inspector.common.wording import escape, typed_token, unescape
from inspector.storage.files import parse_json
from inspector.tokenizing.prompt_encoding import is_tool_list, with_tools
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Edit, Message, Request, RequestedBrakes, TextOrMessages, plain_text
from inspector.trace.settings import (
    DEFAULT_ALTERNATIVES,
    DEFAULT_MAX_TOKENS,
    MOST_ALTERNATIVES,
    MOST_STOPS,
    MOST_TOKENS,
    Sampling,
)
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT
from inspector.ui import links
from inspector.ui.links import Fields
from inspector.ui.pickers import (
    BIAS_SETTING,
    FORMAT_NAMES,
    FORMATS,
    SAMPLING_SETTINGS,
    STOP_SETTING,
    limit_setting,
    offered,
    sampling_fields,
)

OVERRUN = 16
MOST_TURNS = 64
OWN_STOP_TOKENS = "the model's own"
JSON_ROLE = "JSON"
"""A turn whose text is a whole message, or a list of them. Tool calls and content parts are edited this way."""
ROLES = ("user", "assistant", "system", "tool", JSON_ROLE)
DTYPES = ("auto", "float32", "bfloat16", "float16")
TABS = ("Findings", "Sweep", "Engines", "Prompt as the model saw it", "Save and export")
MODEL_FIELDS = ("model", "revision", "dtype", "tokenizer", "speedups")
LOOKS = ("show_special", "tab")
EXAMPLES: dict[str, Fields] = {
    "A chat model ends its turn": {"model": INSTRUCT},
    "A base model answers, then carries on": {"model": BASE, "prompt": "Q: What is 2 + 2?\nA:", "max_tokens": 40},
    "The wrong stop token": {"model": INSTRUCT, "stop_tokens": ["<|endoftext|>"], "max_tokens": 64},
    "gpt2 loops until the limit": {"model": GPT2, "prompt": "The capital of India is"},
}
_NO_EOS = "no-eos"
_EDIT = re.compile(rf"^([0-9]{{1,5}}):([0-9]{{1,9}}|{_NO_EOS})$")


class _Link(links.Link):
    def can_carry(self, parameters: links.Parameters) -> bool:
        return all(map(_is_portable, parameters.get("extra_body", ()))) and super().can_carry(parameters)


def link() -> links.Link:
    settings = {
        "model": links.model(offered(INSTRUCT)[0]),
        "revision": links.Setting(""),
        "dtype": links.one_of(DTYPES),
        "tokenizer": links.model(""),
        "speedups": links.Setting(True, bool),
        "format": links.one_of(FORMATS),
        "prompt": links.Setting("Say hello."),
        "system": links.Setting(""),
        "turns": links.within(0, 0, MOST_TURNS),
        "tools": links.Setting(""),
        "template_args": links.Setting("", Annotated[str, AfterValidator(_without_template)]),
        "extra_body": links.Setting("", Annotated[str, AfterValidator(_portable)]),
        "stop_tokens": links.many([OWN_STOP_TOKENS], MOST_STOPS + 1),
        "stop": STOP_SETTING,
        "max_tokens": limit_setting(DEFAULT_MAX_TOKENS),
        "eos_bias": BIAS_SETTING,
        "alternatives": links.within(DEFAULT_ALTERNATIVES, 0, MOST_ALTERNATIVES),
        # These two have no widget. A link needs them to bring back a branch, and the tokens past the ending.
        "overrun": links.within(OVERRUN, 0, MOST_TOKENS),
        "edit": links.many([], MOST_TOKENS, Annotated[str, Field(pattern=_EDIT.pattern)]),
        "show_special": links.Setting(False, bool),
        "tab": links.one_of(TABS),
    }
    for n in range(MOST_TURNS):
        settings |= {f"role_{n}": links.Setting(ROLES[n % 2]), f"content_{n}": links.Setting("")}
    return _Link("", settings | SAMPLING_SETTINGS)


def request_of(fields: Mapping[str, Any]) -> Request:
    is_raw, options = fields["format"] == "Raw", fields["template_args"].strip()
    template_args = parse_json(options, "The box of template options") if options and not is_raw else {}
    if not isinstance(template_args, dict):
        raise InspectorError('Template options must be a JSON object, such as {"enable_thinking": false}.')
    if fields["tools"].strip() and not is_raw:
        template_args = with_tools(template_args, parse_json(fields["tools"], "The box of tools"), "The box of tools")
    placing = {name: fields[name].strip() or None for name in ("revision", "dtype", "tokenizer")}
    edits = (edit.split(":") for edit in fields["edit"])
    model, extra = ModelChoice.parse(fields["model"], speedups=fields["speedups"], **placing), fields["extra_body"]
    return Request(
        model=model,
        prompt=fields["prompt"] if is_raw else _conversation(fields),
        chat=FORMATS[fields["format"]],
        template_args=template_args,
        extra_body=parse_json(extra, "The extra body") if model.server and extra.strip() else {},
        sampling=Sampling(**{name: fields[name] for name in SAMPLING_SETTINGS}),
        brakes=brakes_of(fields),
        alternatives=fields["alternatives"],
        overrun=fields["overrun"],
        edits=tuple(Edit(int(step), None if token == _NO_EOS else int(token)) for step, token in edits),
    )


def brakes_of(fields: Mapping[str, Any]) -> RequestedBrakes:
    return RequestedBrakes(
        own_stop_tokens=OWN_STOP_TOKENS in fields["stop_tokens"],
        stop_tokens=tuple(typed_token(typed) for typed in fields["stop_tokens"] if typed != OWN_STOP_TOKENS),
        stop=tuple(map(unescape, fields["stop"])),
        max_tokens=fields["max_tokens"],
        eos_bias=fields["eos_bias"],
    )


def fields_of(request: Request) -> Fields:
    model, options = request.model, dict(request.template_args)
    tools = json.dumps(options.pop("tools"), ensure_ascii=False) if is_tool_list(options.get("tools")) else ""
    return {
        "model": model.typed,
        "revision": model.revision or "",
        "dtype": model.dtype if model.dtype in DTYPES else "auto",
        "tokenizer": model.tokenizer or "",
        "speedups": model.speedups,
        "format": FORMAT_NAMES[request.chat],
        **_conversation_fields(request.prompt),
        "tools": tools,
        "template_args": json.dumps(options, ensure_ascii=False) if options else "",
        "extra_body": json.dumps(request.extra_body, ensure_ascii=False) if request.extra_body else "",
        **sampling_fields(request.sampling),
        **brake_fields(request.brakes),
        "alternatives": request.alternatives,
        "overrun": request.overrun,
        "edit": [f"{edit.step}:{_NO_EOS if edit.token_id is None else edit.token_id}" for edit in request.edits],
    }


def brake_fields(brakes: RequestedBrakes) -> Fields:
    own = [OWN_STOP_TOKENS] if brakes.own_stop_tokens else []
    return {
        "stop_tokens": [*own, *map(as_typed, brakes.stop_tokens)],
        "stop": list(map(escape, brakes.stop)),
        "max_tokens": brakes.max_tokens,
        "eos_bias": brakes.eos_bias,
    }


def as_typed(token: int | str) -> str:
    return escape(token) if isinstance(token, str) else str(token)


def _conversation(fields: Mapping[str, Any]) -> TextOrMessages:
    turns = [message for n in range(fields["turns"]) for message in _turn(fields, n)]
    system, prompt = fields["system"], fields["prompt"]
    if not turns and not (system and prompt):
        return str(prompt)
    first = [{"role": "system", "content": system}] if system else []
    last = [{"role": "user", "content": prompt}] if prompt else []
    return (*first, *turns, *last)


def _turn(fields: Mapping[str, Any], n: int) -> list[Message]:
    role, text = fields[f"role_{n}"], fields[f"content_{n}"]
    if not text or role != JSON_ROLE:
        return [{"role": role, "content": text}] if text else []
    parsed = parse_json(text, f"Turn {n + 1}")
    return parsed if isinstance(parsed, list) else [parsed]


def _conversation_fields(prompt: TextOrMessages) -> Fields:
    if isinstance(prompt, str):
        return {"system": "", "prompt": prompt, "turns": 0}
    messages = list(prompt)
    system = plain_text(messages[0], "system") if len(messages) > 1 else None
    last = plain_text(messages[-1], "user") if messages else None
    turns: list[Any] = messages[bool(system) : len(messages) - bool(last)]
    if len(turns) > MOST_TURNS:
        turns[MOST_TURNS - 1 :] = [turns[MOST_TURNS - 1 :]]
    fields: Fields = {"system": system or "", "prompt": last or "", "turns": len(turns)}
    for n, turn in enumerate(turns):
        role = turn.get("role") if isinstance(turn, dict) else None
        if isinstance(role, str) and role != JSON_ROLE and (text := plain_text(turn, role)):
            fields |= {f"role_{n}": role, f"content_{n}": text}
        else:
            fields |= {f"role_{n}": JSON_ROLE, f"content_{n}": json.dumps(turn, ensure_ascii=False)}
    return fields


def _is_portable(extra_body: str) -> bool:
    try:
        fields = parse_json(extra_body, "The extra body") if extra_body.strip() else {}
    except InspectorError:
        return False
    return isinstance(fields, dict) and all(name in PORTABLE_FIELDS for name in fields)


def _portable(extra_body: str) -> str:
    if not _is_portable(extra_body):
        raise InspectorError("A link cannot supply this extra body.")
    return extra_body


def _without_template(typed: str) -> str:
    """A template is a program, so a link may not bring one."""
    options = parse_json(typed, "The template options") if typed.strip() else {}
    if isinstance(options, dict) and "chat_template" in options:
        raise InspectorError("A link cannot supply a chat template.")
    return typed
