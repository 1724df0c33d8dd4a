"""The audit of a live trainer: the labels that its own dataset and collator make."""

import copy
from collections.abc import Iterable
from typing import Any

from inspector.analysis.audit.audit_report import Audit, RowCounter
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.fed_examples import FedExamples
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.trainer_presets import LIVE, LONGEST_EXAMPLE
from inspector.backends.local.trainer_batches import (
    fed_sequences,
    is_dpo,
    is_encoder_decoder,
    is_stream,
    random_state_kept,
)
from inspector.common.errors import InspectorError, check_whole
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.findings.registry import known_codes
from inspector.storage.model_files import Name, locate
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status

STREAMED_ROWS = 10_000
_SHAPE = Shape("a trainer's batches", {"input_ids": "input_ids", "labels": "labels"})


def audit_trainer(
    trainer: Any,
    tokenizer: Name | Vocabulary | None = None,
    *,
    max_rows: int | None = None,
    ignore: str | Iterable[str] = (),
    progress: Progress = silent,
    **unknown: Any,
) -> Audit:
    """Reads every row, or the first 10,000 of a stream, unless `max_rows` says otherwise. Training is not changed."""
    if unknown:
        raise InspectorError(f"The audit of a trainer has no option called {next(iter(unknown))!r}.")
    ignored = known_codes(ignore)
    _check_trainer(trainer)
    if max_rows is not None:
        check_whole("max_rows", max_rows, 1, 10**9)
    elif is_stream(trainer.train_dataset):
        max_rows = STREAMED_ROWS
    own_tokenizer, is_partial = _tokenizer_of(trainer), False
    with random_state_kept():
        vocabulary = _vocabulary(tokenizer, own_tokenizer, progress)
        fed = FedExamples(vocabulary)
        for sequence in fed_sequences(trainer, own_tokenizer or vocabulary.tokenizer):
            if is_partial := len(fed) == max_rows:
                break
            if len(fed) % 100 == 0:
                progress(f"Audited {count(len(fed), 'example')}", None)
            fed.add(sequence)
    if not fed:
        raise InspectorError("The trainer's dataset has no rows.")
    caveat = f"This audit covers only the first {count(len(fed), 'sequence')}: `max_rows` reads more."
    return _report(trainer, fed, vocabulary.name, ignored, caveat if is_partial else "")


def _check_trainer(trainer: Any) -> None:
    if trainer.train_dataset is None:
        raise InspectorError("The trainer has no train_dataset to audit.")
    if hasattr(trainer.model, "can_generate") and not trainer.model.can_generate():
        raise InspectorError(f"{type(trainer.model).__name__} writes no text, so it has no stopping to learn.")


def _tokenizer_of(trainer: Any) -> Any:
    processor = trainer.processing_class or getattr(trainer.data_collator, "tokenizer", None)
    return getattr(processor, "tokenizer", processor)


def _vocabulary(given: Name | Vocabulary | None, own: Any, progress: Progress) -> Vocabulary:
    if isinstance(given, Vocabulary):
        return given
    tokenizer: Any = own if given is None else given
    if hasattr(tokenizer, "convert_ids_to_tokens"):
        # A copy, since encoding resets the padding and truncation that a tokenizer is saved with.
        return Vocabulary(copy.deepcopy(tokenizer), tokenizer.name_or_path or "the trainer's tokenizer")
    if given is None:
        raise InspectorError("The trainer has no tokenizer. Give it a processing_class, or call audit(trainer, name).")
    return Vocabulary.load(locate(given, None, progress))


def _report(trainer: Any, fed: FedExamples, tokenizer: str, ignore: tuple[str, ...], caveat: str) -> Audit:
    settings = vars(trainer.args)  # only TRL's have a length and packing
    is_prepared = not (settings.get("dataset_kwargs") or {}).get("skip_prepare_dataset")
    limit = settings.get("max_length") if is_prepared else None
    packing = settings.get("packing_strategy") if is_prepared and settings.get("packing") else None
    keeps_end = bool(limit) and not packing and settings.get("truncation_mode") == "keep_end"
    judgement = fed.judge(limit, splits_rows=packing in ("bfd_split", "wrapped"), keeps_end=keeps_end)
    context = getattr(getattr(trainer.model, "config", None), "max_position_embeddings", None)
    is_trl_collator = type(trainer.data_collator).__module__.startswith("trl.")  # it masks padding by position
    request = AuditRequest(
        file=type(trainer).__name__,
        tokenizer=tokenizer,
        max_length=min(max(judgement.cut_at or limit or context or fed.longest + 1, 2), LONGEST_EXAMPLE),
        preset=LIVE,
        mask_pad_id=fed.masks_pad_id and not is_trl_collator,
        packing=packing or ("wrapped" if judgement.is_blocks else None),
        truncation="keep_end" if keeps_end else None,
        ignore=ignore,
    )
    counter = RowCounter()
    for index, example in judgement.examples.items():
        counter.add(index, f"example {index + 1}", example)
    remarks = judgement.remarks
    if is_encoder_decoder(trainer) and any(it.status == "missing" for it in judgement.examples.values()):
        title = "The audit cannot tell a masked stop token from a missing one."
        evidence = "An encoder-decoder's batch holds its targets only as labels."
        remarks.append(Finding.of(rules.TRAINER_UNKNOWN, title, evidence, "Decode a row's labels before collating."))
    caveats = (
        caveat,
        "Only the chosen answers were read." if is_dpo(trainer) else "",
        "Each example is a packed block in which a turn ends." if judgement.is_blocks else "",
    )
    return counter.audit(request, _SHAPE, None, Status.WHOLE, remarks=remarks, caveat=" ".join(filter(None, caveats)))
