"""The Forecast page's controls as plain values, to requests and back. Nothing here touches the session."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from inspector.analysis.forecast import Forecast
from inspector.api.model import forecast_request
from inspector.common.wording import escape, unescape
from inspector.hosting import sharing
from inspector.trace.batch import MOST_SAMPLES, BatchRequest
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import INSTRUCT
from inspector.ui import links
from inspector.ui.batch_jobs import departures
from inspector.ui.links import Fields
from inspector.ui.pickers import (
    BIAS_SETTING,
    PENALTIES,
    SAMPLING_SETTINGS,
    STOP_SETTING,
    limit_setting,
    offered,
    sampling_fields,
)
from inspector.ui.prompt_set_input import PromptSet

SOURCES = ONE_PROMPT, PROMPT_SET = ("One prompt", "A prompt set")
MOST_SERIES = 3


def link() -> links.Link:
    settings = {
        "models": links.many(offered(INSTRUCT), MOST_SERIES, is_model=True),
        "temperatures": links.many([0.8], MOST_SERIES, SAMPLING_SETTINGS["temperature"].kind),
        "source": links.one_of(SOURCES),
        "prompt": links.Setting("Say hello."),
        "samples": links.within(min(64, most_samples()), 1, MOST_SAMPLES),
        "cap": limit_setting(96),
        "top_p": SAMPLING_SETTINGS["top_p"],
        "seed": SAMPLING_SETTINGS["seed"]._replace(default=0),
        "stop": STOP_SETTING,
        "eos_bias": BIAS_SETTING,
        **{name: SAMPLING_SETTINGS[name] for name in PENALTIES},
        "limit": limit_setting(40),
    }
    return links.Link("fc_", settings)


def most_samples() -> int:
    return terms.caps.samples if (terms := sharing.terms()) else MOST_SAMPLES


def requests_of(fields: Mapping[str, Any], prompt_set: PromptSet) -> list[BatchRequest]:
    prompts, source = prompt_set if fields["source"] == PROMPT_SET else PromptSet((fields["prompt"],))
    options = {"max_tokens": fields["cap"], "top_p": fields["top_p"], "seed": fields["seed"]}
    options["stop"] = list(map(unescape, fields["stop"]))
    options |= {name: fields[name] for name in ("eos_bias", *PENALTIES)}
    requests = []
    for choice, temperature in product(map(ModelChoice.parse, fields["models"]), fields["temperatures"]):
        request = forecast_request(choice, prompts, fields["samples"], temperature=temperature, **options)
        requests.append(replace(request, label=f"{choice.label}, temperature {temperature:g}", source=source))
    return requests


def fields_of(forecast: Forecast) -> Fields:
    """As much of its requests as the controls can hold."""
    first, settings = forecast.request[0], [request.settings for request in forecast.request]
    is_one = len(first.prompts) == 1 and isinstance(first.prompts[0], str) and not first.source
    return {
        "models": list(dict.fromkeys(it.model.typed for it in settings))[:MOST_SERIES],
        "temperatures": list(dict.fromkeys(float(it.sampling.temperature) for it in settings))[:MOST_SERIES],
        "source": ONE_PROMPT if is_one else PROMPT_SET,
        **({"prompt": first.prompts[0]} if is_one else {}),
        "samples": first.samples or 1,
        "cap": first.settings.brakes.max_tokens,
        "top_p": float(first.settings.sampling.top_p),
        "seed": first.settings.sampling.seed,
        "stop": list(map(escape, first.settings.brakes.stop)),
        "eos_bias": first.settings.brakes.eos_bias,
        **{name: sampling_fields(first.settings.sampling)[name] for name in PENALTIES},
        "limit": forecast.limit,
    }


def moved(fields: Mapping[str, Any], prompt_set: PromptSet, made: Sequence[BatchRequest]) -> list[str]:
    """Here the brakes count too, since they apply only from the next Run."""
    asked = requests_of(fields, prompt_set)
    if fields["seed"] is None:
        asked = [
            replace(it, settings=replace(it.settings, sampling=replace(it.settings.sampling, seed=None)))
            for it in asked
        ]
    pairs = [(own.settings.brakes, other.settings.brakes) for own, other in zip(asked, made, strict=False)]
    brakes = {
        "stop sequences": any(own.stop != other.stop for own, other in pairs),
        "stop tokens": any(other.stop_tokens or not other.own_stop_tokens for _, other in pairs),
        "maximum tokens per sample": any(own.max_tokens != other.max_tokens for own, other in pairs),
    }
    return departures(asked, made) + [name for name, differs in brakes.items() if differs]
