"""The commands that make a trace, comparison, forecast, gate, tracking or suggestion again, built from its request."""

import json
from collections.abc import Sequence
from dataclasses import replace

from inspector.analysis.compare_models import Comparison
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.gate.paired_test import DEFAULT_MARGIN
from inspector.analysis.suggest.suggested_settings import SuggestRequest
from inspector.analysis.tracking.tracking_result import Tracking
from inspector.common.wording import escape, listed
from inspector.render.command_lines import Options, Script, field_options
from inspector.storage.prompt_files import BUILT_IN
from inspector.trace.batch import Batch, BatchRequest
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Request, plain_text
from inspector.trace.settings import DEFAULT_ALTERNATIVES, DEFAULT_MAX_TOKENS
from inspector.trace.token_ids import prompt_ids
from inspector.trace.trace import Trace

_ADDED_STOP_TOKENS = "stop tokens beside the model's own"
_NOT_IN_FORECAST = ("--tokenizer", "--template-args", "--no-stop-tokens", _ADDED_STOP_TOKENS)
_NOT_IN_GATE = (*_NOT_IN_FORECAST, "--dtype", "--min-tokens")
_NOT_IN_COMPARE = (*_NOT_IN_GATE, "--revision")
_BRANCH_FILE = "branch.json"


def trace_script(trace: Trace) -> Script:
    if is_scored(trace):
        batch = Batch.of_trace(trace.model.name, trace)
        settings = Request(model=trace.request.model, chat=trace.request.chat, template_args=trace.prompt.template_args)
        scoring = replace(batch.request, settings=settings, answer="".join(step.text for step in trace.steps[:-1]))
        return comparison_script(Comparison.of([replace(batch, request=scoring)]))
    script, request = Script(), trace.request
    if not _can_load(script, [trace]):
        return script
    if prompt_ids(request.prompt) is not None:
        script.say("The prompt was given as token ids, which cannot go on a command line.")
        return script
    if request.brakes.stop_tokens:  # --stop-token replaces the model's own, so those are named too
        request = request.changed(stop_tokens=[trace.token_name(it) for it in trace.stop_ids])
    prompt, options = _conversation(script, request)
    options |= _run_options(request)
    options["--alternatives"] = None if request.alternatives == DEFAULT_ALTERNATIVES else request.alternatives
    command, arguments = "trace", [request.model.typed, prompt]
    for edit in request.edits:
        script.add(command, arguments, options | {"--overrun": edit.step + 1, "--save": _BRANCH_FILE})
        command, arguments = "branch", [_BRANCH_FILE]
        options = {"--step": edit.step, "--token": edit.token_id, "--forbid-eos": edit.token_id is None}
    script.add(command, arguments, options | {"--overrun": request.overrun or None})
    return script


def is_scored(trace: Trace) -> bool:
    """Whether it is a given answer with its scores, in which every step is forced."""
    return len(trace.steps) > 1 and all(step.forced for step in trace.steps)


def comparison_script(comparison: Comparison) -> Script:
    """`compare` gives every model the same settings, so models that had their own get a line each."""
    script = Script()
    groups: list[tuple[Options, list[str]]] = []
    for request in _loadable(script, comparison.batches):
        options = _prompt_options(script, request) | _batch_options(script, request, "compare", _NOT_IN_COMPARE)
        if not groups or groups[-1][0] != options:
            groups.append((options, []))
        groups[-1][1].append(request.settings.model.typed)
    for options, models in groups:
        script.add("compare", models, options)
    return script


def forecast_script(forecast: Forecast) -> Script:
    script = Script()
    for request in _loadable(script, forecast.batches):
        options, settings = _prompt_options(script, request, has_built_in=False), request.settings
        prompt = [options.pop("--prompt")] if "--prompt" in options else []
        options |= _batch_options(script, request, "forecast", _NOT_IN_FORECAST)
        options |= {"--temperature": settings.sampling.temperature, "--samples": request.samples}
        options["--limit"] = None if forecast.limit == settings.brakes.max_tokens else forecast.limit
        script.add("forecast", [settings.model.typed, *prompt], options)
    return script


def gate_script(gate: Gate) -> Script:
    script = Script()
    if len(_loadable(script, gate.batches)) < len(gate.batches):
        return script
    old, new = gate.request
    theirs, ours = (_batch_options(script, request, "gate", _NOT_IN_GATE) for request in gate.request)
    options = {"--baseline": old.settings.model.typed, "--baseline-revision": theirs.pop("--revision", None)}
    if differing := [flag for flag in ours | theirs if flag != "--revision" and ours.get(flag) != theirs.get(flag)]:
        script.say(f"The two sides differed in {listed(differing)}. The command gives both the candidate's settings.")
    options |= _prompt_options(script, new) | ours
    margin = None if gate.margin == DEFAULT_MARGIN else gate.margin
    script.add("gate", [new.settings.model.typed], options | {"--margin": margin})
    return script


def tracking_script(tracking: Tracking) -> Script:
    script, request = Script(), tracking.request
    options = _answers_options(script, request.source) | {"--base": request.base and request.base.typed}
    options |= field_options(request.run, skip=("name", "device"))
    options |= _run_options(Request(model=ModelChoice(""), chat=request.chat, template_args=request.template_args))
    script.add("track", [request.run.name], options)
    return script


def _answers_options(script: Script, source: str | None) -> Options:
    if source:
        script.say("It needs the file of prompts and answers.")
    else:
        script.say("These answers cannot go on a command line. Put them and their prompts in that file.")
    return {"--answers": source or "answers.jsonl"}


def _can_load(script: Script, traces: Sequence[Trace]) -> bool:
    if held := next((it.model.name for it in traces if not it.model.capabilities.reloads), None):
        script.say(f"{held} was an object in a program's memory, so no command can load it.")
    return not held


def _loadable(script: Script, batches: Sequence[Batch]) -> list[BatchRequest]:
    return [batch.request for batch in batches if _can_load(script, list(batch.traces.values()))]


def _conversation(script: Script, request: Request) -> tuple[str, Options]:
    if isinstance(request.prompt, str):
        return request.prompt, {}
    if len(request.prompt) == 2:
        system, user = plain_text(request.prompt[0], "system"), plain_text(request.prompt[1], "user")
        if system and user:
            return user, {"--system": system}
    script.say("A conversation cannot go on a command line. Put its messages, from the result's JSON, in that file.")
    return "", {"--messages": "messages.json"}


def _prompt_options(script: Script, request: BatchRequest, has_built_in: bool = True) -> Options:
    prompts = request.prompts
    if request.answers is not None:
        return _answers_options(script, request.source)
    if len(prompts) == 1 and isinstance(prompts[0], str):
        return {"--prompt": prompts[0], "--answer": request.answer}
    if prompts == BUILT_IN and has_built_in and request.answer is None:
        return {}
    if request.answer is not None:
        script.say("The command cannot score one answer after these prompts, and generates answers instead.")
    if request.source:
        script.say("It needs the file of prompts, and the column and encoding if you chose them.")
    else:
        script.say("These prompts cannot go on a command line. Put them, from the result's JSON, in that file.")
    return {"--prompts": request.source or "prompts.json"}


def _batch_options(script: Script, request: BatchRequest, command: str, lacking: Sequence[str]) -> Options:
    settings = request.settings
    options = _run_options(settings)
    if lost := [flag for flag in options if flag in lacking]:
        script.say(f"The run also had {listed(lost)}, which {command} does not take.")
    if settings.edits:
        script.say(f"{request.label} is a branch, and the command runs it without its edits.")
    if settings.sampling.seed is None and not settings.sampling.greedy:
        script.say("It was sampled without a seed, so another run draws other answers.")
    return {flag: value for flag, value in options.items() if flag not in lacking}


def _run_options(request: Request) -> Options:
    """Only those that are not at their defaults."""
    brakes, sampling = request.brakes, request.sampling
    tokens = [escape(it) if isinstance(it, str) else it for it in brakes.stop_tokens]
    options = field_options(request.model, skip=("name", "server", "device"))
    options |= field_options(sampling, skip=("seed",) if sampling.greedy else ())
    others = {
        "--max-tokens": brakes.max_tokens != DEFAULT_MAX_TOKENS and brakes.max_tokens,
        "--eos-bias": brakes.eos_bias,
        "--stop": list(map(escape, brakes.stop)),
        _ADDED_STOP_TOKENS if brakes.own_stop_tokens else "--stop-token": tokens,
        "--no-stop-tokens": not (brakes.own_stop_tokens or tokens),
        "--chat" if request.chat else "--raw": request.chat is not None,
        "--template-args": request.template_args and json.dumps(request.template_args, ensure_ascii=False),
        "--extra-body": request.extra_body and json.dumps(request.extra_body, ensure_ascii=False),
    }
    return options | {flag: value for flag, value in others.items() if value}


def suggestion_script(request: SuggestRequest) -> Script:
    script = Script()
    options = field_options(request.criterion) | {"--split-seed": request.split_seed or None}
    if log := request.log:
        options |= field_options(log, flags={"files": "log", "fields": "field"})
        script.add("suggest", [request.logged_model] if request.logged_model else [], options)
        script.say("It needs the log.")
    elif run := request.run:
        options |= {"--prompts": run.source or "prompts.json"} | _batch_options(
            script, run, "suggest", (*_NOT_IN_GATE, "--stop")
        )
        script.add("suggest", [run.settings.model.typed], options)
        script.say(
            "It needs the file of prompts." if run.source else "Put the prompts, from the result's JSON, in that file."
        )
    return script
