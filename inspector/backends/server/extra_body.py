"""The fields that an extra body may not hold, because the trace would then misstate what was asked."""

from collections.abc import Mapping
from typing import Any

from inspector.calls.requests import LIMIT_NAMES, STOP_NAMES
from inspector.common.errors import InspectorError

_OPTION_FOR = {
    **dict.fromkeys(LIMIT_NAMES, "max_tokens"),
    **dict.fromkeys(STOP_NAMES, "stop"),
    **dict.fromkeys(("logprobs", "top_logprobs", "n_probs"), "alternatives"),
    **dict.fromkeys(("tools", "functions"), "tools"),
    "stop_token_ids": "stop_tokens",
    "seed": "seed",
}
_WHY_NOT = {
    **dict.fromkeys(("messages", "prompt"), "Give it as the prompt."),
    **dict.fromkeys(("stream", "stream_options"), "A trace is streamed wherever the server allows."),
    **dict.fromkeys(("n", "best_of", "use_beam_search"), "A trace follows one answer; a forecast draws many."),
    "model": "Name the model as NAME@URL.",
    "echo": "The prompt would be taken for output.",
    "api_key": "Traces record the extra body. Put the key in STOP_INSPECTOR_KEYS.",
}


def check_extra_body(extra_body: Mapping[str, Any], options: Mapping[str, str]) -> None:
    """`options` are those that only some servers have, each with the server's name for it."""
    option_for = _OPTION_FOR | {name: ours for ours, theirs in options.items() for name in (ours, theirs)}
    for name in extra_body:
        if why := f"Use the option {option_for[name]}." if name in option_for else _WHY_NOT.get(name):
            raise InspectorError(f"The extra body cannot hold {name}. {why}")
