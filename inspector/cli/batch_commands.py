"""The commands that run many rows: `compare` and `forecast`."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import inspector
from inspector.analysis.forecast import Forecast
from inspector.api.batches import run_batches
from inspector.api.model import forecast_request, load_choice
from inspector.cli import options as opt
from inspector.cli.destination import Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import errors, progress_line
from inspector.common.errors import InspectorError
from inspector.common.wording import inert
from inspector.storage.answer_files import AnswerFile, read_answer_file
from inspector.storage.prompt_files import BUILT_IN, read_prompt_file
from inspector.trace.batch import BatchRecording, BatchResult
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import PromptInput
from inspector.trace.settings import DEFAULT_MAX_TOKENS, Brakes

ANSWERS_HELP = "A CSV, JSON or JSONL file of prompts with their finished answers."


def compare(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Hugging Face names, folders, GGUF files or NAME@URL.")
    ],
    prompts: opt.Prompts = None,
    column: opt.Column = None,
    encoding: opt.Encoding = None,
    prompt: Annotated[str | None, Option(help="One prompt instead of a set.")] = None,
    answer: Annotated[str | None, Option(help="Score this finished answer to --prompt instead of generating.")] = None,
    answers: Annotated[Path | None, Option(help=f"{ANSWERS_HELP} Each is scored instead of generating.")] = None,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    eos_bias: opt.EosBias = None,
    chat: opt.Chat = None,
    temperature: opt.Temperature = None,
    top_k: opt.TopK = None,
    top_p: opt.TopP = None,
    min_p: opt.MinP = None,
    repetition_penalty: opt.RepetitionPenalty = None,
    frequency_penalty: opt.FrequencyPenalty = None,
    presence_penalty: opt.PresencePenalty = None,
    length_penalty_start: opt.LengthPenaltyStart = None,
    length_penalty_factor: opt.LengthPenaltyFactor = None,
    seed: opt.Seed = None,
    server: opt.Server = None,
    extra_body: opt.ExtraBody = None,
    response_format: opt.ResponseFormat = None,
    reasoning_effort: opt.ReasoningEffort = None,
    concurrency: opt.Concurrency = None,
    speedups: opt.Speedups = True,
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Compare how models stop, over a file of prompts, one prompt, or the built-in set."""
    if (prompts and prompt is not None) or (answer is not None and prompt is None):
        raise InspectorError("Give either --prompts FILE, or --prompt TEXT with or without --answer.")
    if answers and (prompts or column or prompt is not None):
        raise InspectorError("The file of --answers holds the prompts too. Leave out --prompts, --prompt and --column.")
    destination = Destination(save, name)
    choices = [ModelChoice.parse(model, server, speedups) for model in models]
    chosen: Sequence[PromptInput]
    if finished := read_and_show_answers(answers, encoding) if answers else None:
        chosen = finished.prompts
    else:
        chosen = read_and_show(prompts, column, encoding) if prompts else BUILT_IN if prompt is None else [prompt]
    settings = opt.brakes(max_tokens, stop, stop_tokens, eos_bias=eos_bias)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, None, seed)
    settings |= opt.penalties(frequency_penalty, presence_penalty, length_penalty_start, length_penalty_factor)
    settings |= opt.server_fields(extra_body, response_format, reasoning_effort)
    opt.set_concurrency(concurrency)
    with progress_line() as progress:
        source = file.name if (file := answers or prompts) else None
        result = inspector.compare(
            choices,
            chosen,
            answer=answer,
            answers=finished.answers if finished else None,
            source=source,
            chat=chat,
            progress=progress,
            **settings,
        )
    _deliver(result, destination, json)


def forecast(
    model: opt.ModelName,
    prompt: Annotated[str | None, Argument(metavar="PROMPT", help="The prompt to sample.")] = None,
    prompts: opt.Prompts = None,
    column: opt.Column = None,
    encoding: opt.Encoding = None,
    samples: Annotated[int, Option(help="How many answers to sample in all.")] = 64,
    max_tokens: Annotated[int, Option(help="The most tokens in one sample.")] = DEFAULT_MAX_TOKENS,
    limit: Annotated[int | None, Option(help="The limit to judge, if lower than --max-tokens.")] = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    eos_bias: opt.EosBias = None,
    chat: opt.Chat = None,
    temperature: Annotated[float, Option(help="Above 0, or 0 to run each prompt of a set once.")] = 1.0,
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
    server: opt.Server = None,
    extra_body: opt.ExtraBody = None,
    response_format: opt.ResponseFormat = None,
    reasoning_effort: opt.ReasoningEffort = None,
    concurrency: opt.Concurrency = None,
    revision: opt.Revision = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    speedups: opt.Speedups = True,
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Sample a prompt or a set many times, and say what max_tokens should be."""
    if (prompt is None) == (prompts is None):
        raise InspectorError("Give either a PROMPT or --prompts FILE.")
    destination, judged = Destination(save, name), Brakes(max_tokens=max_tokens if limit is None else limit).max_tokens
    choice = ModelChoice.parse(model, server, speedups, revision=revision, dtype=dtype, device=device)
    settings = opt.brakes(max_tokens, stop, stop_tokens, eos_bias=eos_bias)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, min_tokens, seed)
    settings |= opt.penalties(frequency_penalty, presence_penalty, length_penalty_start, length_penalty_factor)
    settings |= opt.server_fields(extra_body, response_format, reasoning_effort)
    opt.set_concurrency(concurrency)
    chosen = read_and_show(prompts, column, encoding) if prompts else [prompt]
    request = replace(
        forecast_request(choice, chosen, samples, chat=chat, **settings), source=prompts.name if prompts else None
    )
    with progress_line() as progress:
        loaded = load_choice(choice, progress)
        batches = run_batches([BatchRecording(request)], lambda *_: nullcontext(loaded), progress)
    _deliver(Forecast.of(batches, limit=judged), destination, json)


def read_and_show(path: Path, column: str | None, encoding: str | None) -> list[PromptInput]:
    file = read_prompt_file(path, column, encoding)
    _show(file.description)
    return file.prompts


def read_and_show_answers(path: Path, encoding: str | None) -> AnswerFile:
    file = read_answer_file(path, encoding=encoding)
    _show(file.description)
    return file


def _show(description: list[str]) -> None:
    """On stderr, so that `--json` stays clean."""
    errors.print(inert("\n".join(description)), style="dim", soft_wrap=True)


def _deliver(result: BatchResult, destination: Destination, json: bool) -> None:
    with destination.keeping(result):
        print_result(result, json)
    exit_for(result)
