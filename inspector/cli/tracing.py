"""The commands that make or read one trace."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import inspector
from inspector.cli import options as opt
from inspector.cli.terminal import print_json, progress_line
from inspector.cli.trace_report import print_trace
from inspector.core.files import parse_json
from inspector.core.progress import Progress
from inspector.core.recording import Recording
from inspector.core.trace import Trace
from inspector.core.trace_file import open_trace, trace_document
from inspector.core.verdict import verdict
from inspector.core.wording import count

if TYPE_CHECKING:
    from inspector.model import Model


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
    revision: opt.Revision = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    tokenizer: opt.Tokenizer = None,
    save: opt.Save = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Run a model once and show why its output ended. Ctrl+C keeps what it has."""
    conversation = opt.conversation(prompt, system, messages)
    settings: Any = opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens) | {
        "chat": chat,
        "template_args": template_args and parse_json(template_args, "--template-args"),
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
        "repetition_penalty": repetition_penalty,
        "min_tokens": min_tokens,
        "seed": seed,
        "alternatives": alternatives,
        "overrun": overrun,
    }
    with progress_line() as progress:
        loaded = inspector.load(
            model, revision=revision, dtype=dtype, device=device, tokenizer=tokenizer, progress=progress
        )
        if recommended:
            settings |= {name: value for name, value in loaded.info.recommended.items() if settings[name] is None}
        result = _generate(loaded, loaded.start(conversation, **settings), progress)
    _report(result, save, all_steps, json)


def replay(
    file: opt.TraceFile,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    no_stop_tokens: opt.NoStopTokens = False,
    save: opt.Save = None,
    all_steps: opt.AllSteps = False,
    json: opt.Json = False,
) -> None:
    """Apply other brakes to a saved trace. No model is needed."""
    saved = open_trace(file)
    result = saved.with_brakes(saved.brakes_with(**opt.brakes(max_tokens, stop, stop_tokens, no_stop_tokens)))
    _report(result, save, all_steps, json)


def _generate(model: "Model", recording: Recording, progress: Progress) -> Trace:
    with suppress(KeyboardInterrupt):
        for _ in model.backend.generate([recording]):
            progress(f"Generating: {count(len(recording.steps), 'token')}", None)
    return recording.trace()


def _report(result: Trace, save: Path | None, all_steps: bool, json: bool, engine: str | None = None) -> None:
    ending = result.replay(engine=engine)
    try:
        if json:
            print_json(trace_document(result) | {"verdict": verdict(result, ending), "ending": asdict(ending)})
        else:
            print_trace(result, ending, all_steps)
    finally:  # neither a bad path nor a closed pipe may cost both copies of the result
        if save:
            result.save(save)
