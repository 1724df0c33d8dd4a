"""The audit: every row of a file through a trainer's steps."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from os import PathLike

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.labelling import Labeller
from inspector.analysis.audit.labelling_pipeline import BATCH, labelled
from inspector.analysis.audit.row_formats import SHAPES, Shape, chosen_shape, recognise, unrecognised
from inspector.analysis.audit.trainer_presets import recipe_of
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.storage.dataset_files import DataFile
from inspector.storage.model_files import Name, locate
from inspector.storage.tables import Record
from inspector.tokenizing.vocabulary import Vocabulary

_SHAPE_SEARCH = 50


def audit(
    file: str | PathLike[str] | DataFile,
    tokenizer: Name | Vocabulary,
    max_length: int = 1024,
    *,
    preset: str = "trl",
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
    **changes: bool | None,
) -> Audit:
    """`changes` depart from the preset: append_eos, mask_prompt, mask_pad_id and assistant_only."""
    data, recipe = file if isinstance(file, DataFile) else DataFile(str(file)), recipe_of(preset, max_length, **changes)
    shape = chosen_shape(columns) if columns else None
    known = shape.columns.values() if shape else [column for parts in SHAPES.values() for column in parts.values()]
    records = data.records(known)
    first = list(islice(records, _SHAPE_SEARCH))
    shape = shape or _recognised(first, data.name)
    vocabulary = tokenizer if isinstance(tokenizer, Vocabulary) else Vocabulary.load(locate(tokenizer, None, progress))
    if "messages" in shape.columns and not vocabulary.tokenizer.chat_template:
        raise InspectorError(f"{data.name} holds chats, and the tokenizer of {vocabulary.name} has no chat template.")
    result = Audit(data, vocabulary, recipe, shape)
    outcomes = labelled(chain(first, records), shape, Labeller(vocabulary, recipe))
    with _old_objects_frozen():
        for index, (record, outcome) in enumerate(outcomes):
            result.add(index, record.place, outcome)
            if index % BATCH == 0:
                progress(f"Audited {count(index, 'row')}", None)
    if not result.rows:
        place, problem = next(iter(result.bad_rows.items()), ("", "It is empty."))
        raise InspectorError(f"{data.name} has no usable rows. {place.capitalize()}{': ' * bool(place)}{problem}")
    return result


@contextmanager
def _old_objects_frozen() -> Iterator[None]:
    """Or a fifth of the time goes into searching torch's and transformers' objects for garbage."""
    with ExitStack() as afterwards:
        if not gc.get_freeze_count():
            gc.freeze()
            afterwards.callback(gc.unfreeze)
        yield


def _recognised(first: list[Record], name: str) -> Shape:
    for record in first:
        if shape := recognise(record.value):
            return shape
    if not first:
        raise InspectorError(f"{name} has no rows.")
    readable = next((record for record in first if not record.problem), first[0])
    raise InspectorError(f"{name}, {readable.place}: {readable.problem or unrecognised(readable.value)}")
