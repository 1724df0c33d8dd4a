"""A trace's brakes and sampling, ready to paste into each engine. What an engine cannot express is said."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.trace import Trace

_OPENAI_STOPS = 4
_COUNTED = ("frequency_penalty", "presence_penalty")
_LENGTH_PENALTY = "exponential_decay_length_penalty"


@dataclass(frozen=True, slots=True)
class Snippet:
    language: str
    code: str
    caveats: tuple[str, ...] = ()


def settings_for(trace: Trace, target: str) -> Snippet:
    check_target(target)
    if target.lower() != "ollama":  # no other engine reads a Modelfile's stops
        trace = trace.with_brakes(replace(trace.brakes, stop=trace.matcher().stop))
    return TARGETS[target.lower()](trace)


def check_target(target: str) -> None:
    if target.lower() not in TARGETS:
        raise InspectorError(f"There are no settings for {target!r}. Choose {listed(TARGETS, 'or')}.")


def _transformers(trace: Trace) -> Snippet:
    # Settings that are off are spelled out too, or the checkpoint's own would apply.
    settings: dict[str, Any] = {"max_new_tokens": trace.brakes.max_tokens, "eos_token_id": _real_ids(trace) or None}
    if trace.stop_ids and not _real_ids(trace):
        del settings["eos_token_id"]
    settings |= {"do_sample": not trace.sampling.greedy, "num_beams": 1, "min_new_tokens": trace.sampling.min_tokens}
    settings |= _sampling(trace, "repetition_penalty", *_when_sampling(trace, "temperature", "top_k", "top_p", "min_p"))
    bias, caveats = _bias(trace)
    if bias:
        settings["sequence_bias"] = {(token_id,): amount for token_id, amount in bias.items()}
    if trace.sampling.exponential_decay_length_penalty or _LENGTH_PENALTY in trace.model.generation_settings:
        settings[_LENGTH_PENALTY] = trace.sampling.exponential_decay_length_penalty
    caveats += _lacks(trace, "transformers", *_COUNTED)
    if not trace.brakes.stop:
        return Snippet("python", _call("output = model.generate", settings, "**inputs"), tuple(caveats))
    code = _call(
        "output = model.generate",
        settings | {"stop_strings": list(trace.brakes.stop)},
        "**inputs",
        "tokenizer=tokenizer",
    )
    return Snippet("python", code, ("transformers keeps the stop text, so cut it off yourself.", *caveats))


def _vllm(trace: Trace) -> Snippet:
    settings = {
        "max_tokens": trace.brakes.max_tokens,
        "stop": list(trace.brakes.stop),
        "stop_token_ids": _real_ids(trace),
    }
    settings |= _sampling(trace, "temperature", "repetition_penalty", "min_tokens")
    settings |= _sampling(trace, *_when_sampling(trace, "top_k", "top_p", "min_p", "seed"))
    if _extra_defaults(trace, "vllm"):
        settings["ignore_eos"] = True
    if _stops_on_special_text(trace):
        settings["skip_special_tokens"] = False
    bias, caveats = _bias(trace)
    settings |= _in_use(trace, *_COUNTED) | ({"logit_bias": bias} if bias else {})
    caveats += _lacks(trace, "vLLM", _LENGTH_PENALTY)
    return Snippet("python", _call("params = vllm.SamplingParams", settings), tuple(caveats))


def _llama_cpp(trace: Trace) -> Snippet:
    settings, caveats = _gguf_settings(trace)
    bias, unsent = _bias(trace)
    caveats += unsent
    if bias:
        settings["logit_bias"] = list(bias.items())
    if not trace.sampling.greedy:
        settings["samplers"] = ["penalties", "temperature", "top_k", "top_p", "min_p"]
    if _stops_on_special_text(trace) or len(settings["stop"]) > len(trace.brakes.stop):
        caveats.append("Start llama-server with --special, or it will not see special tokens in stop sequences.")
    body = json.dumps({"n_predict": trace.brakes.max_tokens} | settings, indent=2)
    return Snippet("json", body, ("Add this to the body of POST /completion.", *caveats))


def _ollama(trace: Trace) -> Snippet:
    settings, caveats = _gguf_settings(trace)
    if trace.brakes.eos_bias:
        caveats.append("It has no logit_bias, so eos_bias is left out.")
    if trace.sampling.counts_tokens:
        caveats.append("Models on Ollama's own engine, not llama.cpp's, may ignore the penalties.")
    if settings["stop"]:
        own = f" ({listed(map(quote, trace.model.stop_sequences))})" if trace.model.stop_sequences else ""
        caveats.append(f"These stops replace the Modelfile's{own}. Add any of those that you still want.")
    else:
        del settings["stop"]  # an empty list would erase the Modelfile's
    options = {"num_predict": trace.brakes.max_tokens, "presence_penalty": 0, "frequency_penalty": 0}
    if trace.model.server_kind == "ollama" and isinstance(given := trace.extra_body.get("options"), dict):
        options |= given
    body = json.dumps({"options": options | settings}, indent=2)
    if not trace.prompt.messages:
        return Snippet("json", body, ('Add this and "raw": true to the body of POST /api/generate.', *caveats))
    return Snippet("json", body, ("Add this to the body of POST /api/chat or /api/generate.", *caveats))


def _openai(trace: Trace) -> Snippet:
    sampling, is_chat = trace.sampling, bool(trace.prompt.messages)
    settings: dict[str, Any] = {"max_completion_tokens" if is_chat else "max_tokens": trace.brakes.max_tokens}
    settings |= _sampling(trace, "temperature", *_when_sampling(trace, "top_p", "seed"))
    if trace.brakes.stop:
        settings["stop"] = list(trace.brakes.stop)
    bias, unsent = _bias(trace)
    settings |= _in_use(trace, *_COUNTED)
    if bias:
        settings["logit_bias"] = {str(token_id): amount for token_id, amount in bias.items()}
    in_use = {
        "stop tokens": set(trace.stop_ids) != set(trace.model.stop_ids("default")),
        "top_k": sampling.top_k and not sampling.greedy,
        "min_p": sampling.min_p and not sampling.greedy,
        "repetition_penalty": sampling.repetition_penalty != 1,
        "min_tokens": sampling.min_tokens,
        _LENGTH_PENALTY: sampling.exponential_decay_length_penalty,
    }
    lost = [name for name, used in in_use.items() if used]
    caveats = [f"The OpenAI API has no {listed(lost, 'or')}."] if lost else []
    caveats += unsent
    if bias:
        caveats.append("The ids in logit_bias are this model's, so they suit only a server that runs it.")
    if not trace.brakes.eos_bias.is_integer():
        caveats.append("OpenAI's own API specifies whole numbers for logit_bias.")
    if len(trace.brakes.stop) > _OPENAI_STOPS:
        caveats.append(f"OpenAI takes at most {_OPENAI_STOPS} stop sequences.")
    function, prompt = ("chat.completions", "messages=messages") if is_chat else ("completions", "prompt=prompt")
    return Snippet(
        "python", _call(f"response = client.{function}.create", settings, "model=model", prompt), tuple(caveats)
    )


def _gguf_settings(trace: Trace) -> tuple[dict[str, Any], list[str]]:
    """llama.cpp and Ollama take stop tokens from the model file, so any others go in as text."""
    built_in = default_stop_ids(ENGINES["llama.cpp"], trace.model, trace.candidates)
    as_text = [trace.token(token_id).spelling for token_id in _real_ids(trace) if token_id not in built_in]
    settings = {"stop": [*trace.brakes.stop, *as_text], "repeat_penalty": trace.sampling.repetition_penalty}
    settings |= _sampling(trace, "temperature", *_when_sampling(trace, "top_k", "top_p", "min_p", "seed"))
    caveats = ["It has no min_tokens."] if trace.sampling.min_tokens else []
    settings |= _in_use(trace, *_COUNTED)
    caveats += _lacks(trace, "It", _LENGTH_PENALTY)
    if trace.sampling.has_penalty:
        caveats.append("Its penalty looks back only repeat_last_n tokens, 64 by default.")
    if trace.sampling.counts_tokens:
        caveats.append(
            "Its frequency and presence penalties count the prompt's tokens too, unlike OpenAI's and vLLM's."
        )
    if extra := _extra_defaults(trace, "llama.cpp"):
        caveats.append(f"It also stops on {listed(trace.token(token_id).label for token_id in extra)}.")
    return settings, caveats


def _bias(trace: Trace) -> tuple[dict[int, float], list[str]]:
    """The bias for each stop token's id, and a caveat if an id is unknown."""
    if not (amount := trace.brakes.eos_bias):
        return {}, []
    is_whole = len(_real_ids(trace)) == len(trace.stop_ids)
    caveats = [] if is_whole else [f"The server gave no id for its stop token. Add a bias of {amount:+g} for that id."]
    return dict.fromkeys(_real_ids(trace), amount), caveats


def _in_use(trace: Trace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(trace.sampling, name))}


def _lacks(trace: Trace, engine: str, *names: str) -> list[str]:
    lost = _in_use(trace, *names)
    return [f"{engine} has no {listed(lost, 'or')}."] if lost else []


def _real_ids(trace: Trace) -> list[int]:
    return [token_id for token_id in trace.stop_ids if token_id >= 0]


def _sampling(trace: Trace, *names: str) -> dict[str, Any]:
    # transformers refuses a whole number where it expects a float.
    kinds = {"temperature": float, "repetition_penalty": float, "top_p": float, "min_p": float}
    return {name: kinds.get(name, int)(value) for name in names if (value := getattr(trace.sampling, name)) is not None}


def _when_sampling(trace: Trace, *names: str) -> tuple[str, ...]:
    return () if trace.sampling.greedy else names


def _extra_defaults(trace: Trace, engine: str) -> list[int]:
    return [n for n in default_stop_ids(ENGINES[engine], trace.model, trace.candidates) if n not in trace.stop_ids]


def _stops_on_special_text(trace: Trace) -> bool:
    return any(trace.specials_in(sequence) for sequence in trace.brakes.stop)


def _call(function: str, settings: dict[str, Any], *first: str) -> str:
    arguments = [*first, *(f"{name}={value!r}" for name, value in settings.items())]
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


TARGETS: dict[str, Callable[[Trace], Snippet]] = {
    "transformers": _transformers,
    "vllm": _vllm,
    "llama.cpp": _llama_cpp,
    "ollama": _ollama,
    "openai": _openai,
}
