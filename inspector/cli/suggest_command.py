"""`suggest`: the stop sequences and max_tokens for a set of prompts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.analysis.engine_settings import check_target
from inspector.api.suggest import suggest as run_suggest
from inspector.cli import options as opt
from inspector.cli.destination import Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.suggestion_report import print_settings
from inspector.cli.terminal import progress_line
from inspector.common.errors import InspectorError
from inspector.trace.model_choice import ModelChoice


def suggest(
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="The model to run. With --log, the one whose calls count.")
    ] = None,
    prompts: opt.Prompts = None,
    log: Annotated[list[str] | None, Option(metavar="FILE", help="Use this log's calls instead. Repeatable.")] = None,
    must_match: Annotated[str | None, Option(metavar="REGEX", help="An intact answer holds a match of this.")] = None,
    expect_json: Annotated[bool, Option("--expect-json", help="An intact answer is a JSON object or array.")] = False,
    split_seed: Annotated[int, Option(help="Decides which half of the prompts is held out.")] = 0,
    settings_for: opt.SettingsFor = None,
    column: opt.Column = None,
    encoding: opt.Encoding = None,
    field: Annotated[
        list[str] | None, Option(metavar="ROLE=PATH", help="Where a log's wrapper keeps the response, request, ...")
    ] = None,
    max_tokens: Annotated[int | None, Option(help="The run's limit, and the most to suggest [default: 128].")] = None,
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
    revision: opt.Revision = None,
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
    """Find the stop sequences and max_tokens that save tokens and damage no answer."""
    if bool(log) == bool(prompts) or not (log or model):
        raise InspectorError("Give either MODEL --prompts FILE, or --log FILE.")
    target = settings_for or ("openai" if log or server else "transformers")
    check_target(target)
    destination = Destination(save, name)
    destination_path = save and save.expanduser().resolve()
    if any(Path(file).expanduser().resolve() == destination_path for file in log or [str(prompts)]):
        raise InspectorError(f"--save would replace {save}, which is the input. Name another file.")
    settings = opt.brakes(max_tokens, None, stop_tokens, eos_bias=eos_bias)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, None, seed)
    settings |= opt.penalties(frequency_penalty, presence_penalty, length_penalty_start, length_penalty_factor)
    settings |= opt.server_fields(extra_body, response_format, reasoning_effort)
    opt.set_concurrency(concurrency)
    chosen = None
    if prompts:
        from inspector.cli.batch_commands import read_and_show  # imports transformers, which a log does not need

        chosen = read_and_show(prompts, column, encoding)
    with progress_line() as progress:
        result = run_suggest(
            ModelChoice.parse(model, server, speedups, revision=revision) if model and prompts else model,
            chosen,
            must_match=must_match,
            expect_json=expect_json,
            log=log or None,
            fields=opt.pairs(field, "--field takes ROLE=PATH, such as response=data.body"),
            encoding=encoding,
            split_seed=split_seed,
            source=prompts.name if prompts else None,
            chat=chat,
            progress=progress,
            **settings,
        )
    with destination.keeping(result):
        print_result(result, json)
        if not json:
            print_settings(result, target)
    exit_for(result)
