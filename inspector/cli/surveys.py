"""The commands that run many rows: `compare` and `forecast`."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from rich.text import Text
from typer import Argument, Option

import inspector
from inspector.analysis.compare_models import Behaviour, comparison_csv, comparison_document, figures, summary
from inspector.analysis.forecast import SHARES, Forecast
from inspector.analysis.readiness import readiness
from inspector.cli import options as opt
from inspector.cli.terminal import output, plain_table, print_json, progress_line
from inspector.common.errors import InspectorError
from inspector.common.wording import inert, one_line, quote
from inspector.render.ending_styles import STYLES
from inspector.storage.files import write_whole
from inspector.storage.prompt_files import BUILT_IN, read_prompts
from inspector.trace.settings import DEFAULT_MAX_TOKENS, Brakes
from inspector.trace.verdict import verdict

_CURVE_ROWS, _BAR_WIDTH = 12, 30
Prompts = Annotated[Path | None, Option(help="A TXT, CSV, JSON or JSONL file of prompts.")]
Column = Annotated[str | None, Option(help="The column of that file that holds the prompts.")]


def compare(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Hugging Face names or folders.")],
    prompts: Prompts = None,
    column: Column = None,
    prompt: Annotated[str | None, Option(help="One prompt instead of a set.")] = None,
    answer: Annotated[str | None, Option(help="Score this finished answer to --prompt instead of generating.")] = None,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    chat: opt.Chat = None,
    temperature: opt.Temperature = None,
    top_k: opt.TopK = None,
    top_p: opt.TopP = None,
    min_p: opt.MinP = None,
    repetition_penalty: opt.RepetitionPenalty = None,
    seed: opt.Seed = None,
    server: opt.Server = None,
    save: Annotated[Path | None, Option("--save", "-o", help="Write every row as .csv, .json or .html.")] = None,
    json: opt.Json = False,
) -> None:
    """Compare how models stop, over a file of prompts, one prompt, or the built-in set."""
    if (prompts and prompt is not None) or (answer is not None and prompt is None):
        raise InspectorError("Give either --prompts FILE, or --prompt TEXT with or without --answer.")
    chosen = read_prompts(prompts, column) if prompts else BUILT_IN if prompt is None else [prompt]
    settings = opt.brakes(max_tokens, stop, stop_tokens)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, None, seed)
    with progress_line() as progress:
        results = inspector.compare(
            models, chosen, answer=answer, server=server, chat=chat, progress=progress, **settings
        )
    document = comparison_document(results)
    for entry, result in zip(document["models"], results, strict=True):
        if answer is not None and result.traces:
            entry["readiness"] = asdict(readiness(result.traces[0]))
    try:
        print_json(document) if json else _print_comparison(results, prompt is not None, answer is not None)
    finally:
        if save and save.suffix.lower() in (".html", ".htm"):
            inspector.export_html(results, save)
        elif save:
            is_csv = save.suffix.lower() == ".csv"
            write_whole(save, comparison_csv(results) if is_csv else json_module.dumps(document).encode())
    if problems := [f"{result.name}: {result.survey.problem}" for result in results if result.survey.problem]:
        raise InspectorError("\n".join(problems))


def forecast(
    model: opt.ModelName,
    prompt: Annotated[str | None, Argument(metavar="PROMPT", help="The prompt to sample.")] = None,
    prompts: Prompts = None,
    column: Column = None,
    samples: Annotated[int, Option(help="How many answers to sample in all.")] = 64,
    max_tokens: Annotated[int, Option(help="The cap on each sample.")] = DEFAULT_MAX_TOKENS,
    limit: Annotated[int | None, Option(help="The limit to judge, if lower than the cap.")] = None,
    stop: opt.Stop = None,
    stop_tokens: opt.StopTokens = None,
    chat: opt.Chat = None,
    temperature: Annotated[float, Option(help="Must be above 0.")] = 1.0,
    top_k: opt.TopK = None,
    top_p: opt.TopP = None,
    min_p: opt.MinP = None,
    repetition_penalty: opt.RepetitionPenalty = None,
    min_tokens: opt.MinTokens = None,
    seed: opt.Seed = None,
    server: opt.Server = None,
    revision: opt.Revision = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    json: opt.Json = False,
) -> None:
    """Sample a prompt or a set many times, and say what max_tokens should be."""
    if (prompt is None) == (prompts is None):
        raise InspectorError("Give either a PROMPT or --prompts FILE.")
    chosen: Any = read_prompts(prompts, column) if prompts else prompt
    judged = Brakes(max_tokens=max_tokens if limit is None else limit).max_tokens
    settings = opt.brakes(max_tokens, stop, stop_tokens)
    settings |= opt.sampling(temperature, top_k, top_p, min_p, repetition_penalty, min_tokens, seed)
    try:
        with progress_line() as progress:
            placing: Any = {"revision": revision, "dtype": dtype, "device": device, "server": server}
            loaded = inspector.load(model, **placing, progress=progress)
            result = loaded.forecast(chosen, samples=samples, chat=chat, progress=progress, **settings)
    except InspectorError as error:
        if error.partial and error.partial.endings:
            _print_forecast(error.partial, judged, json)
        raise
    _print_forecast(result, judged, json)


def _print_forecast(result: Forecast, judged: int, json: bool) -> None:
    if json:
        print_json(result.document(judged))
        return
    output.print(Text(result.summary(judged), "bold"), soft_wrap=True)
    limits, curve = (
        plain_table("to let this many finish", "max_tokens (95% interval)"),
        plain_table(">max_tokens", "cuts", ""),
    )
    for share in SHARES:
        limits.add_row(f"{share:.0%}", str(result.limit_for(share)))
    for length in range(len(result.curve) - 1, 0, -(1 + len(result.curve) // _CURVE_ROWS))[::-1]:
        curve.add_row(
            f"{length:,}", result.curve[length].as_share(), "█" * round(result.curve[length].value * _BAR_WIDTH)
        )
    output.print(limits, curve)


def _print_comparison(results: list[Behaviour], is_single: bool, is_scored: bool) -> None:
    ran = [result for result in results if result.outcomes]
    if is_single:
        for result in ran:
            trace = result.traces[0]
            sentence = (
                readiness(trace).sentence if is_scored else f"{verdict(trace)}\n  {quote(trace.ending.text, 200)}"
            )
            output.print(Text.assemble((one_line(result.name), "bold"), inert(f"\n  {sentence}")), soft_wrap=True)
    elif ran:
        output.print(Text(inert(summary(results)), "bold"), soft_wrap=True)
        table = plain_table("with 95% intervals", *(one_line(result.name) for result in ran))
        for reason, style in STYLES.items():
            if any(result.endings[reason].value for result in ran):
                table.add_row(
                    Text(f"{style.icon} {style.name}", style.colour), *(it.endings[reason].as_share() for it in ran)
                )
        for label in figures(ran[0]):
            table.add_row(label, *(figures(result)[label] for result in ran))
        output.print(table)
    for result in ran:
        for index, cause in result.survey.refused.items():
            output.print(Text(inert(f"{result.name} skipped prompt {index + 1}: {cause}"), "yellow"), soft_wrap=True)
