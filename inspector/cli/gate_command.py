"""`gate`: whether a model stops worse than its baseline."""

from typing import Annotated

from typer import Argument, Exit, Option

from inspector.analysis.gate.paired_test import DEFAULT_MARGIN
from inspector.cli import options as opt
from inspector.cli.batch_commands import read_and_show
from inspector.cli.destination import FOUND_AN_ERROR, INCONCLUSIVE, Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import progress_line
from inspector.common.errors import InspectorError
from inspector.trace.model_choice import ModelChoice

_STATUS = {"pass": 0, "regressed": FOUND_AN_ERROR, "inconclusive": INCONCLUSIVE}


def gate(
    model: Annotated[str, Argument(metavar="MODEL", help="A checkpoint, adapter, GGUF file or NAME@URL.")],
    baseline: Annotated[str, Option(help="The model that it must not be worse than, or a saved comparison or gate.")],
    margin: Annotated[float, Option(help="A pass rules out a regression on this share of prompts.")] = DEFAULT_MARGIN,
    prompts: opt.Prompts = None,
    column: opt.Column = None,
    encoding: opt.Encoding = None,
    prompt: Annotated[str | None, Option(help="One prompt instead of a set.")] = None,
    revision: opt.Revision = None,
    baseline_revision: Annotated[str | None, Option(help="A branch, tag or commit of the baseline.")] = None,
    label: Annotated[str | None, Option(help="What to call the model in the report.")] = None,
    baseline_label: Annotated[str | None, Option(help="What to call the baseline, or which saved model it is.")] = None,
    server: Annotated[str | None, Option(help="Ask this server for MODEL. The baseline can be NAME@URL.")] = None,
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
    concurrency: opt.Concurrency = None,
    extra_body: opt.ExtraBody = None,
    response_format: opt.ResponseFormat = None,
    reasoning_effort: opt.ReasoningEffort = None,
    speedups: opt.Speedups = True,
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Say whether a model stops worse than its baseline. Exits with 0 to pass, 1 if it regressed, 3 if unsure."""
    from inspector.api.gate import gate as run_gate  # imports transformers
    from inspector.api.gate import is_saved_result

    if prompts and prompt is not None:
        raise InspectorError("Give either --prompts FILE or --prompt TEXT.")
    if baseline_revision and is_saved_result(baseline):
        raise InspectorError("A saved baseline has its own revision. Leave out --baseline-revision.")
    destination = Destination(save, name)
    old = (
        baseline
        if is_saved_result(baseline)
        else ModelChoice.parse(baseline, None, speedups, revision=baseline_revision)
    )
    settings = opt.brakes(max_tokens, stop, stop_tokens, eos_bias=eos_bias)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, None, seed)
    settings |= opt.penalties(frequency_penalty, presence_penalty, length_penalty_start, length_penalty_factor)
    settings |= opt.server_fields(extra_body, response_format, reasoning_effort)
    opt.set_concurrency(concurrency)
    chosen = read_and_show(prompts, column, encoding) if prompts else prompt
    with progress_line() as progress:
        result = run_gate(
            ModelChoice.parse(model, server, speedups, revision=revision),
            old,
            chosen,
            margin=margin,
            label=label,
            baseline_label=baseline_label,
            source=prompts.name if prompts else None,
            chat=chat,
            progress=progress,
            **settings,
        )
    with destination.keeping(result):
        print_result(result, json)
    exit_for(result)
    raise Exit(_STATUS[result.verdict])
