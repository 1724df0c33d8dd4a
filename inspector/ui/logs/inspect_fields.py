"""A logged request as the Inspect page's controls, within what Inspect and the host allow."""

import json
from typing import Any

from inspector.calls.requests import CallRequest
from inspector.common.wording import listed
from inspector.hosting import sharing
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Request, RequestedBrakes
from inspector.trace.settings import LONGEST_STOP, MOST_STOPS, MOST_TOKENS, SAMPLING_RANGES, Sampling
from inspector.ui.inspect import form
from inspector.ui.links import Fields

_LIMIT_IF_UNSET = 1_024


def inspect_fields(asked: CallRequest) -> tuple[Fields, str]:
    """The controls apart from the model's, and sentences on how they differ from the request."""
    left_out, changed = list(asked.left_out), []
    terms = sharing.terms()
    limit = min(asked.max_tokens or _LIMIT_IF_UNSET, terms.caps.tokens if terms else MOST_TOKENS)
    if limit != asked.max_tokens:
        why = f"down from {asked.max_tokens:,}" if asked.max_tokens else "since the request set no limit"
        changed.append(f"max_tokens is {limit:,}, {why}.")
    if "temperature" not in asked.sampling:
        changed.append("The request left the temperature to the provider; here it is 0.")
    sampling: dict[str, Any] = {}
    for name, value in asked.sampling.items():
        low, high = SAMPLING_RANGES[name]
        if low <= value <= high:
            sampling[name] = type(low)(value)
        elif value != -1:  # which means "off" or "random"
            left_out.append(f"{name} {value}")
    stop = tuple(it for it in asked.stop if len(it) <= LONGEST_STOP)[:MOST_STOPS]
    left_out += ["some stop sequences"] if stop != asked.stop else []
    # A template is a program, so a log may not bring one.
    template_args = {name: value for name, value in asked.template_args.items() if name != "chat_template"}
    left_out += ["chat_template"] if template_args != asked.template_args else []
    request = Request(
        model=ModelChoice("unused"),
        prompt=asked.prompt,
        chat=False if isinstance(asked.prompt, str) else None,
        template_args=template_args | ({"tools": asked.tools} if asked.tools else {}),
        sampling=Sampling(**sampling),
        brakes=RequestedBrakes(stop=stop, max_tokens=limit),
        overrun=form.OVERRUN,
    )
    fields = {name: value for name, value in form.fields_of(request).items() if name not in form.MODEL_FIELDS}
    fields["format"] = "Raw" if request.chat is False else "Auto"
    if asked.extra_body:
        fields["extra_body"] = json.dumps(asked.extra_body, ensure_ascii=False)
        changed.append(f"Only a server is sent {listed(asked.extra_body)}.")
    return fields, " ".join([*changed, *([f"Left out: {listed(left_out)}."] if left_out else [])])
