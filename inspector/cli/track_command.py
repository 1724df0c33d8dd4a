"""`track`: EOS at the end of finished answers, by checkpoint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import inspector
from inspector.cli import options as opt
from inspector.cli.batch_commands import ANSWERS_HELP, read_and_show_answers
from inspector.cli.destination import Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import progress_line
from inspector.storage.files import parse_json


def track(
    folder: Annotated[str, Argument(metavar="FOLDER", help="A trainer's output folder, with checkpoint-N inside.")],
    answers: Annotated[Path, Option(help=ANSWERS_HELP)],
    encoding: opt.Encoding = None,
    base: Annotated[str | None, Option(help="The model that the run started from [default: an adapter's].")] = None,
    tokenizer: Annotated[str | None, Option(help="The tokenizer for checkpoints that hold none.")] = None,
    chat: opt.Chat = None,
    template_args: opt.TemplateArgs = None,
    dtype: opt.Dtype = None,
    device: opt.Device = None,
    save: opt.Save = None,
    name: opt.Name = None,
    json: opt.Json = False,
) -> None:
    """Plot EOS's probability at the end of held-out answers for each checkpoint, and say where it fell."""
    destination, finished = Destination(save, name), read_and_show_answers(answers, encoding)
    with progress_line() as progress:
        result = inspector.track(
            folder,
            finished,
            base=base,
            tokenizer=tokenizer,
            chat=chat,
            template_args=parse_json(template_args, "--template-args") if template_args else None,
            dtype=dtype,
            device=device,
            progress=progress,
        )
    with destination.keeping(result):
        print_result(result, json)
    exit_for(result)
