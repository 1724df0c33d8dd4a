"""The commands that make or read one trace."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import inspector
from inspector.cli import options as opt
from inspector.cli.runs import open_run
from inspector.cli.terminal import progress_line
from inspector.cli.view import View
from inspector.common.errors import InspectorError, keeping
from inspector.common.progress import Progress
from inspector.common.wording import typed_token
from inspector.storage.files import parse_json
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

if TYPE_CHECKING:
    from inspector.api.model import Model


def trace(
    model: opt.ModelName,
    prompt: opt.PromptText,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    chat: opt.Chat = None,
    system: opt.System = None,
    messages: opt.Messages = None,
    template_args: opt.TemplateArgs = None,
    temperature: opt.Temperature = None,
    top_k: opt.TopK = None,
    top_p: opt.TopP = None,
    min_p: opt.MinP = None,
    repetition_penalty: opt.RepetitionPenalty = None,
    min_tokens: opt.MinTokens = None,
    seed: opt.Seed = None,
    recommended: opt.Recommended = False,
    alternatives: opt.Alternatives = None,
    overrun: opt.Overrun = None,
    run_on: opt.RunOn = None,
    revision: opt.Revision = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    tokenizer: opt.Tokenizer = None,
    server: opt.Server = None,
    ask_server: Annotated[bool, Option("--ask-server", help="Also send it the brakes, and show its verdict.")] = False,
    engine: opt.Engine = None,
    engines: opt.Engines = False,
    sweep: opt.Sweep = False,
    settings_for: opt.SettingsFor = None,
    save: opt.Save = None,
    name: opt.Name = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Run a model once and show why its output ended. Ctrl+C keeps what it has."""
    view = View(save, name, all_steps, json, engine, engines, sweep, settings_for)
    conversation = opt.conversation(prompt, system, messages)
    settings = opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, min_tokens, seed)
    settings |= {"chat": chat, "alternatives": alternatives, "overrun": overrun}
    settings["template_args"] = template_args and parse_json(template_args, "--template-args")
    if ask_server and not ModelChoice.parse(model, server).server:
        raise InspectorError("--ask-server needs --server.")
    with view.keeping_partial(), progress_line() as progress:
        loaded = inspector.load(
            model, revision=revision, dtype=dtype, device=device, tokenizer=tokenizer, server=server, progress=progress
        )
        if recommended:
            settings |= {name: value for name, value in loaded.info.recommended.items() if settings[name] is None}
        if run_on is not None:
            loaded.info.check_local("record past max_tokens")
        result = _generate(loaded, loaded.start(conversation, **settings), progress)
        if run_on is not None and result.ending.reason is Reason.MAX_TOKENS:
            result = _generate(loaded, loaded.start_running_on(result, run_on), progress).with_brakes(result.brakes)
        with keeping(lambda: result):
            own_verdict = loaded.ask_server(result) if ask_server else None
    view.show(result, own_verdict)


def replay(
    file: opt.TraceFile,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    engine: opt.Engine = None,
    engines: opt.Engines = False,
    sweep: opt.Sweep = False,
    settings_for: opt.SettingsFor = None,
    save: opt.Save = None,
    name: opt.Name = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Apply other brakes to a saved trace. No model is needed."""
    saved = open_run(file)
    result = saved.with_brakes(saved.brakes_with(**opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens)))
    View(save, name, all_steps, json, engine, engines, sweep, settings_for).show(result)


def extend(
    file: opt.TraceFile,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    overrun: opt.Overrun = None,
    device: opt.Device = None,
    save: opt.Save = None,
    name: opt.Name = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Apply other brakes to a saved trace, and generate whatever steps they need."""
    saved, brakes = open_run(file), opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens)
    result = _go_on(saved, device, lambda model: model.start_extension(saved, overrun=overrun, **brakes))
    View(save, name, all_steps, json).show(result)


def branch(
    file: opt.TraceFile,
    step: Annotated[int, Option(help="The step to change, counting from 0.")],
    token: Annotated[str | None, Option("--token", "--token-id", help="The id or text of the token to force.")] = None,
    forbid_eos: Annotated[bool, Option("--forbid-eos", help="Choose any token there but a stop token.")] = False,
    max_tokens: opt.MaxTokens = None,
    overrun: opt.Overrun = None,
    device: opt.Device = None,
    save: opt.Save = None,
    name: opt.Name = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Change one step of a saved trace, and generate from there."""
    saved, forced = open_run(file), None if token is None else typed_token(token)
    settings: Any = {"forbid_eos": forbid_eos, "max_tokens": max_tokens, "overrun": overrun}
    result = _go_on(saved, device, lambda model: model.start_branch(saved, step, forced, **settings))
    View(save, name, all_steps, json).show(result)


def _go_on(saved: Trace, device: str | None, start: Callable[["Model"], Recording]) -> Trace:
    saved.model.check_local("go on from a recorded step")
    with progress_line() as progress:
        model = inspector.load(**asdict(replace(saved.model.choice, device=device)), progress=progress)
        return _generate(model, start(model), progress)


def _generate(model: "Model", recording: Recording, progress: Progress) -> Trace:
    with suppress(KeyboardInterrupt):
        model.finish(recording, progress)
    return recording.trace()
