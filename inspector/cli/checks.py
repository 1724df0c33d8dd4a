"""The commands that suit CI: `check` and `audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit, Option

import inspector
from inspector.cli import options as opt
from inspector.cli.analysis_report import print_findings
from inspector.cli.terminal import output, plain_table, print_json, progress_line
from inspector.common.errors import InspectorError
from inspector.common.wording import inert, one_line
from inspector.findings.finding import Finding
from inspector.storage.files import write_whole

FOUND_AN_ERROR = 1
_LISTED_BAD_ROWS = 20
_MARKS, _STOPS = {True: "yes", False: "no", None: "–"}, {True: "stops", False: "runs on", None: "unknown"}


def check(
    model: Annotated[str, Argument(metavar="MODEL", help="A Hugging Face name, a folder or a GGUF file.")],
    weights: Annotated[bool, Option("--weights", help="Also score finished replies, which loads the model.")] = False,
    revision: opt.Revision = None,
    save: Annotated[
        Path | None, Option("--save", "-o", help="Write the corrected generation config to a new file.")
    ] = None,
    json: opt.Json = False,
) -> None:
    """Find faults in how a model's files set up its stopping. Exits with 1 on an error."""
    if save and save.exists():
        raise InspectorError(f"{save} exists, and check never changes a file. Name a new one.")
    with progress_line() as progress:
        result = inspector.check(model, revision=revision, weights=weights, progress=progress)
    if save and result.generation_config:
        write_whole(save, result.generation_config.encode())
    if json:
        print_json(result.document())
    else:
        output.print(Text(inert(result.summary), "bold"), soft_wrap=True)
        matrix = plain_table("token", ">id", *(result.candidates[0].named_by if result.candidates else ()))
        for it in result.candidates:
            matrix.add_row(one_line(it.spelling or "unknown"), str(it.token_id), *map(_MARKS.get, it.named_by.values()))
        engines = plain_table(*result.engines)
        engines.add_row(*(Text(_STOPS[stops], "red" if stops is False else "") for stops in result.engines.values()))
        output.print(matrix, engines)
        print_findings(result.findings)
        if result.diff:
            output.print(Text(inert(result.diff)), soft_wrap=True)
    _exit_on_error(result.findings)


def audit(
    file: Annotated[Path, Argument(metavar="FILE", help="JSONL, JSON, CSV or Parquet.")],
    tokenizer: Annotated[str, Option(help="A Hugging Face name or a folder.")],
    max_length: Annotated[int, Option(help="The length that the trainer truncates to.")] = 1024,
    preset: Annotated[str, Option(help="trl for SFTTrainer, or collator for DataCollatorForLanguageModeling.")] = "trl",
    append_eos: Annotated[bool | None, Option(help="Append EOS to text that lacks it.")] = None,
    mask_prompt: Annotated[bool | None, Option(help="Mask the prompt by position.")] = None,
    mask_pad_id: Annotated[bool | None, Option(help="Mask every token that has the pad id.")] = None,
    assistant_only: Annotated[bool | None, Option(help="Learn from the assistant's turns only.")] = None,
    column: Annotated[list[str] | None, Option(help="PART=NAME, for text, messages, or prompt and completion.")] = None,
    json: opt.Json = False,
) -> None:
    """Find out whether a fine-tuning file will teach a model to stop. Exits with 1 on an error."""
    columns = {part: name for part, _, name in (choice.partition("=") for choice in column or ())}
    masks = {"mask_prompt": mask_prompt, "mask_pad_id": mask_pad_id, "assistant_only": assistant_only}
    with progress_line() as progress:
        result = inspector.audit(
            file,
            tokenizer,
            max_length,
            preset=preset,
            columns=columns,
            progress=progress,
            append_eos=append_eos,
            **masks,
        )
    if json:
        print_json(result.document())
    else:
        output.print(Text(result.summary, "bold"), soft_wrap=True)
        output.print(
            Text(f"Read as {result.shape.name}. A length of {result.length_for_99:,} keeps 99% whole.\n", "dim")
        )
        print_findings(result.findings)
        for place, problem in list(result.bad_rows.items())[:_LISTED_BAD_ROWS]:
            output.print(Text(inert(f"{place}: {problem}")), soft_wrap=True)
    _exit_on_error(result.findings)


def _exit_on_error(findings: Sequence[Finding]) -> None:
    if any(finding.severity == "error" for finding in findings):
        raise Exit(FOUND_AN_ERROR)
