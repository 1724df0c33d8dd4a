"""The Training data page's controls as plain values, to a request and back. Nothing here touches the session."""

from collections.abc import Mapping
from typing import Any

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.trainer_presets import (
    LONGEST_EXAMPLE,
    OPTIONS,
    PACKINGS,
    PRESET_OPTIONS,
    PRESETS,
    TRUNCATIONS,
)
from inspector.tutorial.small_models import INSTRUCT
from inspector.ui import links
from inspector.ui.links import Fields
from inspector.ui.pickers import offered

PARTS = ("text", "messages", "prompt", "completion")
SWITCHES = {
    "append_eos": "Append EOS to plain text",
    "mask_prompt": "Mask the prompt by position",
    "mask_pad_id": "Mask every token with the pad id",
    "assistant_only": "Learn from the assistant only",
}


def link() -> links.Link:
    settings = {
        "tokenizer": links.model(offered(INSTRUCT)[0]),
        "length": links.within(64, 2, LONGEST_EXAMPLE),
        "preset": links.one_of(PRESETS),
        "packing": links.one_of(("", *PACKINGS)),
        "truncation": links.one_of(("", *TRUNCATIONS)),
    }
    settings |= {name: links.Setting(getattr(PRESETS["trl"], name), bool) for name in SWITCHES}
    return links.Link(
        "audit_", settings | dict.fromkeys((*PARTS, "encoding", "template", "eos_token"), links.Setting(""))
    )


def request_of(fields: Mapping[str, Any], file: str) -> AuditRequest:
    options: dict[str, Any] = {name: fields[name].strip() or None for name in PRESET_OPTIONS[fields["preset"]]}
    return AuditRequest(
        file=file,
        tokenizer=fields["tokenizer"] or "",
        max_length=fields["length"],
        preset=fields["preset"],
        columns={part: fields[part] for part in PARTS if fields[part].strip()},
        encoding=fields["encoding"].strip() or None,
        **{name: fields[name] for name in SWITCHES},
        **options,
    )


def fields_of(audit: Audit) -> Fields:
    request = audit.request
    return {
        "tokenizer": request.tokenizer,
        "length": request.max_length,
        "preset": request.preset if request.preset in PRESETS else "trl",  # a live trainer's audit has none
        **{name: getattr(request, name) or "" for name in OPTIONS},
        "encoding": request.encoding or "",
        **{name: getattr(audit.recipe, name) for name in SWITCHES},
        **{part: request.columns.get(part, "") for part in PARTS},
    }
