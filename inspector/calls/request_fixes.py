"""The caller's own request with fixes written into it, in its API's spelling. Nothing else in it changes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from inspector.calls.call import Api
from inspector.calls.requests import LIMIT_NAMES, SETTINGS_GROUPS, STOP_NAMES, Body, read_request
from inspector.common.wording import listed


class _Spelling(NamedTuple):
    title: str
    group: str | None
    limit: str
    stop: str | None
    most_stops: int | None = None


_SPELLINGS: dict[Api, _Spelling] = {
    "openai-chat": _Spelling("OpenAI's API", None, "max_tokens", "stop", 4),
    "openai-completions": _Spelling("OpenAI's API", None, "max_tokens", "stop", 4),
    "openai-responses": _Spelling("The Responses API", None, "max_output_tokens", None),
    "anthropic": _Spelling("Anthropic's API", None, "max_tokens", "stop_sequences"),
    "gemini": _Spelling("Gemini", "generationConfig", "maxOutputTokens", "stopSequences", 5),
    "bedrock-converse": _Spelling("Bedrock", "inferenceConfig", "maxTokens", "stopSequences"),
    "ollama": _Spelling("Ollama", "options", "num_predict", "stop"),
}
_OPENAI_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")  # these refuse `max_tokens` and `stop`


class Correction(NamedTuple):
    request: Body | None
    """None if no fix changes it."""
    notes: tuple[str, ...]
    """What was changed, and what could not be."""


def corrected(body: Body, api: Api | None, fixes: Sequence[Mapping[str, Any]]) -> Correction:
    """`fixes` are the settings of findings' fixes. Of several limits the highest is taken, so that none cuts more."""
    if not any(fixes):
        return Correction(None, ())
    if api is None:
        return Correction(None, ("No fix is written into the request, since its API is unknown.",))
    spelling, fixed, notes = _SPELLINGS[api], body, []
    given = read_request(body, api)
    is_strict = api == "openai-chat" and bool(_OPENAI_REASONING_MODEL.match(str(body.get("model"))))
    limit = max((fix["max_tokens"] for fix in fixes if "max_tokens" in fix), default=given.max_tokens)
    if limit != given.max_tokens:
        usual = "max_completion_tokens" if is_strict else spelling.limit
        fixed, names = _with(fixed, LIMIT_NAMES, spelling.group, usual, limit)
        was = "was not set" if given.max_tokens is None else f"was {given.max_tokens:,}"
        notes.append(f"{names} is now {limit:,}; it {was}.")
    stop = _merged_stops(given.stop, [fix["stop"] for fix in fixes if "stop" in fix])
    if stop != given.stop:
        refusal = _why_refused(api, spelling, given.stop, stop)
        if is_strict and not given.stop:
            refusal = "OpenAI's reasoning models take no stop sequences"
        if refusal:
            notes.append(f"The stop sequences are left as they were: {refusal}.")
        else:
            fixed, names = _with(fixed, STOP_NAMES, spelling.group, spelling.stop or "", list(stop) or None)
            notes.append(f"{names} is {'changed' if stop else 'removed'}.")
    if others := sorted({name for fix in fixes for name in fix} - {"max_tokens", "stop"}):
        notes.append(f"Set {listed(others)} yourself: providers differ in whether they take it.")
    return Correction(None if fixed is body else fixed, tuple(notes))


def _merged_stops(given: tuple[str, ...], lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Each list is a whole new one: what any of them drops is dropped, and what any adds is added."""
    kept = [it for it in given if all(it in stops for stops in lists)]
    return (*kept, *dict.fromkeys(it for stops in lists for it in stops if it not in given))


def _why_refused(api: Api, spelling: _Spelling, given: tuple[str, ...], stop: tuple[str, ...]) -> str | None:
    if spelling.stop is None:
        return f"{spelling.title} has no stop sequences, so cut the text yourself"
    # A request that already has more went to a server without that limit.
    if spelling.most_stops and len(given) <= spelling.most_stops < len(stop):
        return f"{spelling.title} takes at most {spelling.most_stops}, and the fix needs {len(stop)}"
    if api == "anthropic" and any(it.isspace() for it in stop):
        return f"{spelling.title} refuses one that is only whitespace"
    return None


def _with(body: Body, names: Sequence[str], group: str | None, usual: str, value: object) -> tuple[Body, str]:
    """A copy with the value under each of these names that it uses, or else the usual one; and those names."""
    groups = [it for it in SETTINGS_GROUPS if group and isinstance(body.get(it), dict)]
    holders: dict[str | None, Body] = {it: body[it] for it in groups} if groups else {None: body}
    places = [(it, name) for it, holder in holders.items() for name in names if holder.get(name) is not None]
    if not places:
        group = groups[0] if groups else group
        if group in ("generation_config", "config"):
            usual = {"maxOutputTokens": "max_output_tokens", "stopSequences": "stop_sequences"}.get(usual, usual)
        places = [(group, usual)]
    body = dict(body)
    for group, name in places:
        holder = body
        if group:
            holder = body[group] = dict(body[group]) if group in groups else {}
        holder[name] = value
        if value is None:
            del holder[name]
    return body, listed(f"{group}.{name}" if group else name for group, name in places)
