"""What an audit found, and what that means for learning to stop."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from itertools import accumulate, islice
from typing import Any, get_args

from inspector.analysis.audit.labelling import Example, Labeller, Status
from inspector.analysis.audit.labelling_pipeline import labelled
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, percent, quote
from inspector.findings.finding import Finding, Severity, by_severity
from inspector.storage.dataset_files import DataFile
from inspector.tokenizing.vocabulary import Vocabulary

_LISTED_ROWS = 1_000
_TOLERATED_TRUNCATION = 0.05
_CODES = {kind: f"eos_{kind}" for kind in ("missing", "masked", "truncated", "doubled")}
_CODES |= {"foreign": "foreign_stop_spelling", "bad": "bad_rows"}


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
        for record, outcome in labelled(records, self.shape, Labeller(self.vocabulary, self.recipe)):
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
