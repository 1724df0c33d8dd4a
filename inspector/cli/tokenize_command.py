"""The `tokenize` command."""

from dataclasses import asdict
from typing import Annotated

from rich.text import Text
from typer import Argument, Option

import inspector
from inspector.cli import options as opt
from inspector.cli.terminal import output, plain_table, print_json, progress_line
from inspector.common.wording import inert, one_line, tail, unescape
from inspector.render.ending_styles import STYLES
from inspector.trace.settings import DEFAULT_MAX_TOKENS


def tokenize(
    text: Annotated[str, Argument(metavar="TEXT")],
    tokenizer: Annotated[list[str], Option(help="A Hugging Face name, a folder or a GGUF file. More may follow it.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="[NAME]...")] = None,
    max_tokens: opt.MaxTokens = None,
    stop: opt.Stop = None,
    json: opt.Json = False,
) -> None:
    """Show where the same brakes end the same text under several tokenizers."""
    from inspector.analysis.compare_tokenizers import CAVEAT, summary

    limit = DEFAULT_MAX_TOKENS if max_tokens is None else max_tokens
    with progress_line() as progress:
        progress("Loading the tokenizers", None)
        cuts = inspector.compare_tokenizers(
            text, tokenizer + (more or []), max_tokens=limit, stop=map(unescape, stop or ())
        )
    if json:
        fields = ("name", "tokens", "unknown", "fits_whole", "characters", "lost", "inside_character")
        rows = [{name: getattr(cut, name) for name in fields} | {"ending": asdict(cut.ending)} for cut in cuts]
        print_json({"summary": summary(cuts), "tokenizers": rows})
        return
    output.print(Text.assemble((inert(summary(cuts)), "bold"), (f"\n{CAVEAT}", "dim")), soft_wrap=True)
    table = plain_table("tokenizer", ">tokens", ">unknown", "ended by", "reaches", "text")
    for cut in cuts:
        style = STYLES[cut.ending.reason]
        ended = "fits whole" if cut.fits_whole else Text(f"{style.icon} {style.name}", style.colour)
        table.add_row(
            one_line(cut.name),
            f"{cut.tokens:,}",
            f"{cut.unknown:,}",
            ended,
            cut.place,
            one_line(tail(cut.ending.text, 24)),
        )
    output.print(table)
