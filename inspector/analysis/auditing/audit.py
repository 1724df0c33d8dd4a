"""The audit: every row through a trainer's steps, and what that means for learning to stop."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import accumulate, chain, islice, pairwise
from os import PathLike
from typing import Any, get_args

from inspector.analysis.auditing.labelling import Example, Labeller, Status
from inspector.analysis.auditing.reading import DataFile
from inspector.analysis.auditing.recipe import Recipe, recipe_of
from inspector.analysis.auditing.shapes import SHAPES, Row, Shape, chosen_shape, recognise, unrecognised
from inspector.analysis.finding import Finding, Severity, by_severity
from inspector.core.errors import InspectorError
from inspector.core.progress import Progress, silent
from inspector.core.tables import Record
from inspector.core.wording import count, listed, percent, quote
from inspector.tokenizing.model_files import Name, locate
from inspector.tokenizing.vocabulary import Vocabulary

_BATCH, _SHAPE_SEARCH = 1_000, 50
_LISTED_ROWS = 1_000
_TOLERATED_TRUNCATION = 0.05


@dataclass
class Audit:
    file: DataFile
    vocabulary: Vocabulary
    recipe: Recipe
    shape: Shape
    tallies: Counter[str] = field(default_factory=Counter)
    """Rows by status, and those that are `doubled`, `foreign` or `bad`."""
    places: dict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    """The index and line of the first thousand rows of each of those kinds."""
    bad_rows: dict[str, str] = field(default_factory=dict)
    lengths: Counter[int] = field(default_factory=Counter)
    foreign: set[str] = field(default_factory=set)

    @property
    def counts(self) -> dict[str, int]:
        return {status: self.tallies[status] for status in get_args(Status)}

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def length_for_99(self) -> int:
        lengths = sorted(self.lengths)
        kept = accumulate(self.lengths[length] for length in lengths)
        return next(length for length, rows in zip(lengths, kept, strict=True) if 100 * rows >= 99 * self.rows)

    @property
    def summary(self) -> str:
        ok, faults = self.counts["ok"], [f"{it} in {n:,}" for it, n in self.counts.items() if n and it != "ok"]
        sentence = (
            f"The stop token reaches the loss in {ok:,} of {count(self.rows, 'example')} ({percent(ok / self.rows)})."
        )
        return sentence + f" It is {listed(faults)}." * bool(faults)

    @property
    def findings(self) -> list[Finding]:
        is_often_cut = self.tallies["truncated"] > _TOLERATED_TRUNCATION * self.rows
        unmask = "Give padding a token of its own, or mask it by position."
        if not self.recipe.mask_pad_id:
            unmask = "Put the turn end inside the template's {% generation %} block."
        kinds: dict[str, tuple[Severity, str, str]] = {
            "missing": (
                "error",
                "no stop token at the end",
                "Append EOS to each text, or end the template's last turn.",
            ),
            "masked": ("error", "the stop token masked out of the loss", unmask),
            "truncated": (
                "error" if is_often_cut else "warning",
                f"the end cut off at {self.recipe.max_length:,} tokens",
                f"A maximum length of {self.length_for_99:,} keeps 99%; drop or split longer rows. "
                "Do not add EOS to a cut answer: that teaches stopping in mid-sentence.",
            ),
            "doubled": ("warning", "the stop token twice", "Let either the data or the trainer add it, not both."),
            "foreign": (
                "warning",
                f"{listed(map(quote, sorted(self.foreign)), 'or')} typed as plain text",
                "Remove it. It is no token of this tokenizer, so the model learns to print it and go on.",
            ),
            "bad": ("warning", "a fault that kept it out of the audit", "Repair or remove those rows."),
        }
        return by_severity(
            [
                Finding(
                    _CODES[kind],
                    severity,
                    f"{count(rows, 'row')} {'has' if rows == 1 else 'have'} {what}.",
                    self._where(kind),
                    remedy,
                )
                for kind, (severity, what, remedy) in kinds.items()
                if (rows := self.tallies[kind])
            ]
        )

    def example(self, index: int) -> tuple[str, Example]:
        """The line and labels of a row, counting from 0. It is read again, since an audit keeps no rows."""
        records = islice(self.file.records(self.shape.columns.values()), index, index + 1)
        for record, outcome in _labelled(records, self.shape, Labeller(self.vocabulary, self.recipe)):
            if isinstance(outcome, InspectorError):
                raise InspectorError(f"{record.place.capitalize()}: {outcome}")
            return record.place, outcome
        raise InspectorError(f"{self.file.name} has no example {index + 1:,}.")

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "shape": self.shape.name,
            "recipe": asdict(self.recipe),
            "rows": self.rows,
            "counts": self.counts,
            **{kind: self.tallies[kind] for kind in ("doubled", "foreign", "bad")},
            "length_for_99": self.length_for_99,
            "findings": [asdict(finding) for finding in self.findings],
            "bad_rows": [{"place": place, "problem": problem} for place, problem in self.bad_rows.items()],
        }

    def add(self, index: int, place: str, outcome: Example | InspectorError) -> None:
        if isinstance(outcome, InspectorError):
            kinds = ["bad"]
            if len(self.bad_rows) < _LISTED_ROWS:
                self.bad_rows[place] = str(outcome)
        else:
            kinds = [outcome.status]
            self.lengths[outcome.needed_length] += 1
            if outcome.doubled:
                kinds.append("doubled")
            if outcome.foreign:
                kinds.append("foreign")
                self.foreign.add(outcome.foreign)
        for kind in kinds:
            self.tallies[kind] += 1
            if self.tallies[kind] <= _LISTED_ROWS:
                self.places[kind].append((index, place))

    def _where(self, kind: str) -> str:
        return f"See {', '.join(place for _, place in self.places[kind][:5])}{' and more' * (self.tallies[kind] > 5)}."


_CODES = {kind: f"eos_{kind}" for kind in ("missing", "masked", "truncated", "doubled")}
_CODES |= {"foreign": "foreign_stop_spelling", "bad": "bad_rows"}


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
    outcomes = _labelled(chain(first, records), shape, Labeller(vocabulary, recipe))
    gc.freeze()  # or a fifth of the time goes into searching torch's and transformers' objects for garbage
    try:
        for index, (record, outcome) in enumerate(outcomes):
            result.add(index, record.place, outcome)
            if index % _BATCH == 0:
                progress(f"Audited {count(index, 'row')}", None)
    finally:
        gc.unfreeze()
    if not result.rows:
        place, problem = next(iter(result.bad_rows.items()), ("", "It is empty."))
        raise InspectorError(f"{data.name} has no usable rows. {place.capitalize()}{': ' * bool(place)}{problem}")
    return result


def _recognised(first: list[Record], name: str) -> Shape:
    for record in first:
        if shape := recognise(record.value):
            return shape
    if not first:
        raise InspectorError(f"{name} has no rows.")
    readable = next((record for record in first if not record.problem), first[0])
    raise InspectorError(f"{name}, {readable.place}: {readable.problem or unrecognised(readable.value)}")


def _labelled(
    records: Iterator[Record], shape: Shape, labeller: Labeller
) -> Iterator[tuple[Record, Example | InspectorError]]:
    """Each batch is read and rendered while the tokenizer, which needs no Python, encodes the one before."""

    def start(batch: list[Record]) -> Iterator[tuple[Record, Example | InspectorError]]:
        rows = [_row(record, shape) for record in batch]
        examples = labeller.start([row for row in rows if isinstance(row, Row)], encoder)
        return zip(batch, (next(examples) if isinstance(row, Row) else row for row in rows), strict=True)

    with ThreadPoolExecutor(1) as encoder:
        started = map(start, iter(lambda: list(islice(records, _BATCH)), []))
        for ready, _ in pairwise(chain(started, [iter(())])):
            yield from ready


def _row(record: Record, shape: Shape) -> Row | InspectorError:
    try:
        return InspectorError(record.problem) if record.problem else shape.read(record.value)
    except InspectorError as error:
        return error
