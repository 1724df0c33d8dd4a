"""The commands that suit CI: `check` and `audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.check_model import CheckRequest
from inspector.api.model import open_model
from inspector.cli import options as opt
from inspector.cli.destination import Destination, exit_for
from inspector.cli.result_reports import print_result
from inspector.cli.terminal import progress_line
from inspector.common.errors import InspectorError
from inspector.storage.dataset_files import DataFile
from inspector.storage.files import check_writable, write_whole
from inspector.trace.model_choice import ModelChoice


def check(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A Hugging Face name, a folder, a GGUF file, a Modelfile or Ollama's NAME@URL."),
    ],
    weights: Annotated[bool, Option("--weights", help="Also score finished replies, which loads the model.")] = False,
    revision: opt.Revision = None,
    save: Annotated[Path | None, Option(help="Write the corrected generation config to a new file.")] = None,
    report: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    json: opt.Json = False,
) -> None:
    """Find faults in how a model's files set up its stopping. Exits with 1 on an error."""
    from inspector.api.check import run_check  # imports transformers

    destination = Destination(report, name)
    if save:
        if save.exists():
            raise InspectorError(f"{save} exists, and check never changes a file. Name a new one.")
        check_writable(save)
    request = CheckRequest(
        model=ModelChoice.parse(model, revision=revision), weights=weights, ignore=tuple(ignore or ())
    )
    with progress_line() as progress:
        result = run_check(request, open_model, progress)
    if save and result.generation_config:
        write_whole(save, result.generation_config.encode())
    with destination.keeping(result):
        print_result(result, json)
    exit_for(result, result.findings)


def audit(
    file: Annotated[Path, Argument(metavar="FILE", help="JSONL, JSON, CSV or Parquet.")],
    tokenizer: Annotated[str, Option(help="A Hugging Face name or a folder.")],
    max_length: Annotated[int, Option(help="The length that the trainer truncates to.")] = 1024,
    preset: Annotated[str, Option(help="The trainer: trl, axolotl, llama-factory or collator.")] = "trl",
    append_eos: Annotated[bool | None, Option(help="Append EOS to text that lacks it.")] = None,
    mask_prompt: Annotated[bool | None, Option(help="Mask the prompt by position.")] = None,
    mask_pad_id: Annotated[bool | None, Option(help="Mask every token that has the pad id.")] = None,
    assistant_only: Annotated[bool | None, Option(help="Learn from the assistant's turns only.")] = None,
    template: Annotated[str | None, Option(help="axolotl's or LLaMA-Factory's name for a template.")] = None,
    eos_token: Annotated[str | None, Option(help="The EOS token, in place of the tokenizer's.")] = None,
    packing: Annotated[str | None, Option(help="TRL's packing strategy: bfd, bfd_split or wrapped.")] = None,
    truncation: Annotated[str | None, Option(help="TRL's truncation mode: keep_start or keep_end.")] = None,
    column: Annotated[list[str] | None, Option(help="PART=NAME, for text, messages, or prompt and completion.")] = None,
    encoding: opt.Encoding = None,
    save: opt.Save = None,
    name: opt.Name = None,
    ignore: opt.Ignore = None,
    json: opt.Json = False,
) -> None:
    """Find out whether a fine-tuning file will teach a model to stop. Exits with 1 on an error."""
    from inspector.api.audit import run_audit  # imports transformers

    destination = Destination(save, name)
    request = AuditRequest(
        file=str(file),
        tokenizer=tokenizer,
        max_length=max_length,
        preset=preset,
        columns={part: header for part, _, header in (choice.partition("=") for choice in column or ())},
        encoding=encoding,
        append_eos=append_eos,
        mask_prompt=mask_prompt,
        mask_pad_id=mask_pad_id,
        assistant_only=assistant_only,
        template=template,
        eos_token=eos_token,
        packing=packing,
        truncation=truncation,
        ignore=tuple(ignore or ()),
    )
    with progress_line() as progress:
        result = run_audit(request, DataFile(request.file), progress=progress)
    with destination.keeping(result):
        print_result(result, json)
    exit_for(result, result.findings)
