"""The Compare page's controls as plain values, to requests and back. Nothing here touches the session."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.analysis.gate.prompt_pairs import horizon
from inspector.common.wording import escape
from inspector.storage.answer_files import AnswerFile
from inspector.trace.batch import BatchRequest
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Request
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT
from inspector.ui import links
from inspector.ui.links import Fields
from inspector.ui.pickers import (
    BIAS_SETTING,
    FORMAT_NAMES,
    FORMATS,
    PENALTIES,
    SAMPLING_SETTINGS,
    STOP_SETTING,
    limit_setting,
    offered,
    sampling_fields,
)
from inspector.ui.prompt_set_input import PromptSet

MODES = ONE_PROMPT, ANSWER, PROMPT_SET = ("One prompt", "A finished answer", "A prompt set")
FEWEST_MODELS, MOST_MODELS = 2, 4
SAMPLING = {name: SAMPLING_SETTINGS[name] for name in ("temperature", "top_p", "repetition_penalty", "min_tokens")}
SAMPLING["seed"] = SAMPLING_SETTINGS["seed"]._replace(default=0)
MODEL_SETTINGS = SAMPLING | {"eos_bias": BIAS_SETTING} | {name: SAMPLING_SETTINGS[name] for name in PENALTIES}
"""Each model has its own, so that one model can be compared with itself."""
VIEW = ("stop", "limit", "unit_generated", "unit_scored", "baseline")
NO_BASELINE = 0
"""Otherwise `baseline` is a model's number, counting from 1."""

Rows = PromptSet | AnswerFile
"""What the visitor uploaded, or else the built-in prompts."""


def link() -> links.Link:
    models = offered(INSTRUCT, BASE, GPT2)
    settings = {
        "mode": links.one_of(MODES),
        "count": links.within(max(FEWEST_MODELS, len(models)), FEWEST_MODELS, MOST_MODELS),
        "prompt": links.Setting("What is the capital of France?"),
        "answer": links.Setting("The capital of France is Paris."),
        "baseline": links.within(NO_BASELINE, NO_BASELINE, MOST_MODELS),
        "stop": STOP_SETTING,
        "limit": limit_setting(64),
        "unit_generated": links.one_of(("token", "character")),
        "unit_scored": links.one_of(("character", "token")),
    }
    for slot in range(MOST_MODELS):
        settings |= {f"model_{slot}": links.model(models[slot % len(models)]), f"format_{slot}": links.one_of(FORMATS)}
        settings |= {f"{name}_{slot}": setting for name, setting in MODEL_SETTINGS.items()}
    return links.Link("cmp_", settings)


def requests_of(fields: Mapping[str, Any], rows: Rows) -> list[BatchRequest]:
    """Stop sequences are left to the replay, so that any of them can be added or removed afterwards."""
    shared = _inputs(fields, rows)
    if baseline := baseline_of(fields):
        fields = {**fields, **{f"seed_{slot}": fields[f"seed_{baseline - 1}"] for slot in range(MOST_MODELS)}}
        shared["follow_to"] = horizon(fields["limit"])
    requests = [
        BatchRequest(label=label, settings=settings, **shared)
        for label, settings in (_model(fields, slot) for slot in range(fields["count"]))
    ]
    uses = Counter(request.label for request in requests)
    return [replace(it, label=f"{it.label} ({n})") if uses[it.label] > 1 else it for n, it in enumerate(requests, 1)]


def baseline_of(fields: Mapping[str, Any]) -> int:
    is_marked = fields["mode"] == PROMPT_SET and fields["baseline"] <= fields["count"]
    return fields["baseline"] if is_marked else NO_BASELINE


def fields_of(requests: Sequence[BatchRequest]) -> Fields:
    """As much of the requests as the controls can hold."""
    first = requests[0]
    brakes, prompt = first.settings.brakes, first.prompts[0] if first.prompts else ""
    fields: Fields = {
        "mode": mode_of(first),
        "count": max(FEWEST_MODELS, min(len(requests), MOST_MODELS)),
        "stop": list(map(escape, brakes.stop)),
        "limit": brakes.max_tokens,
    }
    if len(first.prompts) == 1 and isinstance(prompt, str):
        fields["prompt"] = prompt
    if first.answer is not None:
        fields["answer"] = first.answer
    for slot, settings in enumerate(request.settings for request in requests[:MOST_MODELS]):
        own = sampling_fields(settings.sampling) | {"eos_bias": float(settings.brakes.eos_bias)}
        fields |= {f"model_{slot}": settings.model.typed, f"format_{slot}": FORMAT_NAMES[settings.chat]}
        fields |= {f"{name}_{slot}": own[name] for name in MODEL_SETTINGS}
    return fields


def mode_of(request: BatchRequest) -> str:
    if request.is_scored:
        return ANSWER
    return PROMPT_SET if len(request.prompts) > 1 or request.source or request.follow_to else ONE_PROMPT


def _inputs(fields: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    if isinstance(rows, AnswerFile):
        return {"prompts": rows.prompts, "answers": rows.answers, "source": rows.name}
    if fields["mode"] == PROMPT_SET:
        return rows._asdict()
    return {"prompts": (fields["prompt"],), "answer": fields["answer"] if fields["mode"] == ANSWER else None}


def _model(fields: Mapping[str, Any], slot: int) -> tuple[str, Request]:
    choice, prompt_format = ModelChoice.parse(fields[f"model_{slot}"]), fields[f"format_{slot}"]
    own = {name: fields[f"{name}_{slot}"] for name in MODEL_SETTINGS}
    changes = [f"{name} {value:g}" for name, value in own.items() if value not in (None, MODEL_SETTINGS[name].default)]
    label = ", ".join([choice.label, *changes, *([] if prompt_format == "Auto" else [prompt_format.lower()])])
    return label, Request(model=choice, chat=FORMATS[prompt_format]).changed(max_tokens=fields["limit"], **own)
