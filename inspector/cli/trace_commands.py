"""The commands that make or read one trace."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inspector.analysis.attribution import Attribution
from inspector.api.model import Model, load_choice
from inspector.api.result_files import expect
from inspector.api.run_setup import request_for
from inspector.api.try_fix import try_fix
from inspector.cli import options as opt
from inspector.cli.destination import Destination, exit_for
from inspector.cli.saved_commands import open_saved
from inspector.cli.terminal import progress_line
from inspector.cli.trace_view import TraceView
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.common.wording import typed_token
from inspector.findings.trace import diagnose
from inspector.findings.trace.fix_trial import FixTrial
from inspector.trace.model_choice import ModelChoice
from inspector.trace.recording import Recording
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.verdict import ServerVerdict


def trace(
    model: opt.ModelName,
    prompt: opt.PromptText,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    eos_bias: opt.EosBias = None,
    chat: opt.Chat = None,
    system: opt.System = None,
    messages: opt.Messages = None,
    tools: opt.Tools = None,
    template_args: opt.TemplateArgs = None,
    temperature: opt.Temperature = None,
    top_k: opt.TopK = None,
    top_p: opt.TopP = None,
    min_p: opt.MinP = None,
    repetition_penalty: opt.RepetitionPenalty = None,
    frequency_penalty: opt.FrequencyPenalty = None,
    presence_penalty: opt.PresencePenalty = None,
    length_penalty_start: opt.LengthPenaltyStart = None,
    length_penalty_factor: opt.LengthPenaltyFactor = None,
    min_tokens: opt.MinTokens = None,
    seed: opt.Seed = None,
    recommended: opt.Recommended = False,
    alternatives: opt.Alternatives = None,
    overrun: opt.Overrun = None,
    run_on: opt.RunOn = None,
    revision: opt.Revision = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    speedups: opt.Speedups = True,
    tokenizer: opt.Tokenizer = None,
    server: opt.Server = None,
    extra_body: opt.ExtraBody = None,
    response_format: opt.ResponseFormat = None,
    reasoning_effort: opt.ReasoningEffort = None,
    ask_server: Annotated[bool, Option("--ask-server", help="Also send it the brakes, and show its verdict.")] = False,
    try_fixes: Annotated[bool, Option("--try-fixes", help="Also run each fix that a replay cannot judge.")] = False,
    why: Annotated[bool, Option("--why", help="Also show which parts of the prompt push EOS up or down.")] = False,
    engine: opt.Engine = None,
    engines: opt.Engines = False,
    sweep: opt.Sweep = False,
    settings_for: opt.SettingsFor = None,
    save: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Run a model once and show why its output ended. Ctrl+C keeps what it has."""
    destination = Destination(save, name)
    view = TraceView(json, all_steps, ignore or (), engine, engines, sweep, settings_for)
    choice = ModelChoice.parse(
        model, server, speedups, revision=revision, dtype=dtype, device=device, tokenizer=tokenizer
    )
    settings = opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens, eos_bias)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, min_tokens, seed)
    settings |= opt.penalties(frequency_penalty, presence_penalty, length_penalty_start, length_penalty_factor)
    settings |= opt.server_fields(extra_body, response_format, reasoning_effort)
    settings |= {"chat": chat, "alternatives": alternatives, "overrun": overrun}
    settings["template_args"] = opt.template_options(template_args, tools)
    request = request_for(choice, opt.conversation(prompt, system, messages), **settings)
    with progress_line() as progress:
        loaded = load_choice(choice, progress)
        if recommended:
            request = request.changed(
                **{key: it for key, it in loaded.info.recommended.items() if settings[key] is None}
            )
        if ask_server and not loaded.info.capabilities.gives_own_verdict:
            raise InspectorError("--ask-server needs --server.")
        if why:
            loaded.info.require("scores_answers", "score a given answer, which --why needs")
        if run_on is not None:
            loaded.info.require("continues", "record past max_tokens")
        result = _generate(loaded, loaded.start_request(request), progress)
        if run_on is not None and result.ending.reason is Reason.MAX_TOKENS:
            result = _generate(loaded, loaded.start_running_on(result, run_on), progress).with_brakes(result.brakes)
    own_verdict, trials, attribution = None, [], None
    try:
        if why and result.status is Status.WHOLE:
            with progress_line() as progress:
                attribution = loaded.attribute(result, progress=progress)
        if ask_server and result.status is Status.WHOLE:
            own_verdict = loaded.ask_server(result)
        if try_fixes and result.status is Status.WHOLE:
            for finding in diagnose(result, view.ignore):
                if finding.fix and not finding.fix.outcome:
                    trials.append(try_fix(loaded, result, finding))
    finally:
        _deliver(result, view, destination, own_verdict, trials, attribution)


def replay(
    file: opt.TraceFile,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    eos_bias: opt.EosBias = None,
    engine: opt.Engine = None,
    engines: opt.Engines = False,
    sweep: opt.Sweep = False,
    settings_for: opt.SettingsFor = None,
    save: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Apply other brakes to a saved trace. No model is needed."""
    destination, saved = Destination(save, name), _open_trace(file)
    result = saved.with_brakes(saved.brakes_with(**opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens, eos_bias)))
    with destination.keeping(result):
        TraceView(json, all_steps, ignore or (), engine, engines, sweep, settings_for).show(result)


def extend(
    file: opt.TraceFile,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    eos_bias: opt.EosBias = None,
    overrun: opt.Overrun = None,
    device: opt.Device = None,
    save: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Apply other brakes to a saved trace, and generate whatever steps they need."""
    destination, view = Destination(save, name), TraceView(json, all_steps, ignore or ())
    saved, brakes = _open_trace(file), opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens, eos_bias)
    result = _go_on(saved, device, lambda model: model.start_extension(saved, overrun=overrun, **brakes))
    _deliver(result, view, destination)


def branch(
    file: opt.TraceFile,
    step: Annotated[int, Option(help="The step to change, counting from 0.")],
    token: Annotated[str | None, Option(help="The id or text of the token to force.")] = None,
    forbid_eos: Annotated[bool, Option("--forbid-eos", help="Choose any token there but a stop token.")] = False,
    max_tokens: opt.MaxTokens = None,
    overrun: opt.Overrun = None,
    device: opt.Device = None,
    save: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Change one step of a saved trace, and generate from there."""
    destination, view = Destination(save, name), TraceView(json, all_steps, ignore or ())
    saved, forced = _open_trace(file), None if token is None else typed_token(token)
    settings: Any = {"forbid_eos": forbid_eos, "max_tokens": max_tokens, "overrun": overrun}
    result = _go_on(saved, device, lambda model: model.start_branch(saved, step, forced, **settings))
    _deliver(result, view, destination)


def _open_trace(file: Path) -> Trace:
    return expect(Trace, open_saved(file), str(file))


def _go_on(saved: Trace, device: str | None, start: Callable[[Model], Recording]) -> Trace:
    saved.model.require("continues", "go on from a recorded step")
    with progress_line() as progress:
        model = load_choice(replace(saved.exact_model, device=device), progress)
        return _generate(model, start(model), progress)


def _generate(model: Model, recording: Recording, progress: Progress) -> Trace:
    """As far as it gets. The trace itself says whether it was cancelled or failed."""
    with suppress(KeyboardInterrupt, InspectorError):
        model.finish(recording, progress)
    return recording.trace()


def _deliver(
    trace: Trace,
    view: TraceView,
    destination: Destination,
    own_verdict: ServerVerdict | None = None,
    trials: Sequence[FixTrial] = (),
    attribution: Attribution | None = None,
) -> None:
    with destination.keeping(trace):
        if trace.steps:
            view.show(trace, own_verdict, trials, attribution)
    exit_for(trace)
