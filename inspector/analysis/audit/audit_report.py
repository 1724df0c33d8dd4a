"""What an audit found, and what that means for learning to stop."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any, get_args

from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.labelled_example import Example, RowDroppedError, RowStatus, TrainerFailsError
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.trainer_presets import LIVE, Recipe
from inspector.common.errors import InspectorError
from inspector.common.wording import count, inert, listed, percent, quote
from inspector.findings.dataset import row_rules
from inspector.findings.finding import Finding, by_severity
from inspector.findings.registry import without
from inspector.storage.files import encoding_note
from inspector.trace.result import Result, Status

_LISTED_ROWS = 1_000
_ALSO_SAID = {
    "failed": "The trainer raises an error on {}.",
    "dropped": "The trainer drops {}.",
    "emptied": "The template drops text from {}.",
    "bad": "{} could not be audited.",
}


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    request: AuditRequest
    recipe: Recipe
    """Kept beside the request, because what a preset means follows its trainer's releases."""
    shape: Shape
    tallies: Counter[str]
    """Rows by status, and those that are `doubled`, `foreign` or `bad`."""
    places: dict[str, list[tuple[int, str]]]
    """The index and line of the first thousand rows of each of those kinds."""
    bad_rows: dict[str, str]
    lengths: Counter[int]
    """Rows by the maximum length that they need."""
    foreign: set[str]
    """Other models' stop tokens that occur as plain text."""
    encoding: str | None = None
    """What the file was decoded as, if that is known and it is text."""
    remarks: list[Finding] = field(default_factory=list)
    """Findings about the whole file."""
    caveat: str = ""
    """Qualifies the figures."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why the first row that is `dropped`, `failed` or `emptied` is so."""
    method: str = ""
    """More on how the rows were read."""
    remedies: dict[str, str] = field(default_factory=dict)
    """In place of the usual remedy for a kind of row."""

    @property
    def is_consistent(self) -> bool:
        """False only of a stored audit that has been damaged."""
        counted = [*self.tallies.values(), *self.lengths, *self.lengths.values()]
        has_places = all(self.places.get(kind) for kind, rows in self.tallies.items() if rows)
        return has_places and min(counted, default=-1) >= 0 and self.has_rows and self.rows == self.lengths.total()

    @property
    def has_rows(self) -> bool:
        """Whether it knows what becomes of any row."""
        return bool(self.rows or self.tallies["dropped"] or self.tallies["failed"])

    @property
    def counts(self) -> dict[str, int]:
        return {status: self.tallies[status] for status in get_args(RowStatus)}

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def length_for_99(self) -> int:
        lengths = sorted(self.lengths)
        kept = accumulate(self.lengths[length] for length in lengths)
        return next((length for length, rows in zip(lengths, kept, strict=True) if 100 * rows >= 99 * self.rows), 0)

    @property
    def length_for_all(self) -> int:
        """The smallest maximum length that keeps every row's stop token, or would once each has one."""
        return max(self.lengths, default=0)

    @property
    def length_advice(self) -> str:
        limit, longest = self.recipe.max_length, self.length_for_all
        if not self.rows:
            return ""
        if self.recipe.splits_rows:
            return f"This packing splits long rows, and keeps every piece. The longest row needs {longest:,} tokens."
        if self.request.preset == LIVE and self.tallies["truncated"]:
            return f"The rows were already cut at {limit:,} tokens, so the length that they need is unknown."
        if self.recipe.truncation == "keep_end" and not self.recipe.packing and longest > limit:
            return f"Rows over {limit:,} tokens keep their end and lose their start. The longest needs {longest:,}."
        left_out = self.tallies["bad"] + self.tallies["failed"] + self.tallies["skipped"] + self.tallies["dropped"]
        rows = (
            "every row"
            if self.status is Status.WHOLE and not (left_out or self.caveat)
            else "every row that was audited"
        )
        added = ", with a stop token added where it is missing" if self.tallies["missing"] else ""
        if longest > limit:
            return f"A maximum length of {longest:,} keeps {rows}{added}."
        if self.request.preset == LIVE:  # a plain Trainer has no length of its own
            return f"The longest row needs {longest:,} tokens{added}."
        return f"The present length of {limit:,} keeps {rows}{added}: the longest needs {longest:,}."

    @property
    def reading(self) -> str:
        """How the file was read."""
        columns = listed(map(quote, self.shape.columns.values()))
        return (
            f"Read as {self.shape.name}, from {columns}. {self.method}".strip()
            + f" {encoding_note(self.encoding)}".rstrip()
        )

    @property
    def summary(self) -> str:
        ok, sentences = self.counts["ok"], [self.caveat] if self.caveat else []
        if self.status is not Status.WHOLE:
            rows_read = count(self.rows + sum(self.tallies[kind] for kind in ("bad", "failed", "skipped")), "row")
            sentences.insert(0, f"This audit covers only the first {rows_read}, because it was cancelled.")
        share = f" ({_share(ok, self.rows)})" if self.status is Status.WHOLE and self.rows else ""
        reached = f"The stop token reaches the loss in {ok:,} of {count(self.rows, 'example')}{share}."
        sentences.append(reached if self.rows else "No row reaches training.")
        faults = [
            f"{status} in {rows:,}"
            for status, rows in self.counts.items()
            if rows and status != "ok" and row_rules.RULE_OF_KIND[status].code not in self.request.ignore
        ]
        if faults:
            sentences.append(f"It is {listed(faults)}.")
        for kind, sentence in _ALSO_SAID.items():
            if self.tallies[kind] and row_rules.RULE_OF_KIND[kind].code not in self.request.ignore:
                sentences.append(sentence.format(count(self.tallies[kind], "other row" if kind == "bad" else "row")))
        return " ".join(sentences)

    @property
    def findings(self) -> list[Finding]:
        found = row_rules.findings(
            self.tallies,
            self.places,
            rows=self.rows,
            max_length=self.recipe.max_length,
            length_advice=self.length_advice,
            masks_pad_id=self.recipe.mask_pad_id,
            foreign_spellings=self.foreign,
            reasons=self.reasons,
            remedies=self.remedies,
        )
        return by_severity(without([*self.remarks, *found], self.request.ignore))

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "shape": self.shape.name,
            "recipe": asdict(self.recipe),
            "rows": self.rows,
            "counts": self.counts,
            **{kind: self.tallies[kind] for kind in ("doubled", "foreign", "bad", "dropped", "failed", "emptied")},
            "caveat": self.caveat,
            "length_for_99": self.length_for_99,
            "length_for_all": self.length_for_all,
            "encoding": self.encoding,
            "findings": [asdict(finding) for finding in self.findings],
            "bad_rows": [{"place": place, "problem": problem} for place, problem in self.bad_rows.items()],
        }


def _share(part: int, whole: int) -> str:
    """Never rounded to all or to none."""
    if 0 < 1000 * part < whole:
        return "under 0.1%"
    return "over 99.9%" if 0 < 1000 * (whole - part) < whole else percent(part / whole)


class RowCounter:
    """The running totals of an audit. It keeps no rows, so its size does not follow the file's."""

    def __init__(self) -> None:
        self._tallies: Counter[str] = Counter()
        self._places: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._bad_rows: dict[str, str] = {}
        self._lengths: Counter[int] = Counter()
        self._foreign: set[str] = set()
        self._reasons: dict[str, str] = {}

    def add(self, index: int, place: str, outcome: Example | InspectorError) -> None:
        if isinstance(outcome, InspectorError):
            problem = inert(str(outcome))  # it may quote bytes that JSON cannot hold
            if isinstance(outcome, RowDroppedError):
                kinds = ["dropped", "skipped"]  # skipped: dropped, and not among the examples
            else:
                kinds = ["failed" if isinstance(outcome, TrainerFailsError) else "bad"]
                if len(self._bad_rows) < _LISTED_ROWS:
                    self._bad_rows[place] = problem
            self._reasons.setdefault(kinds[0], problem)
        else:
            kinds = [outcome.status]
            self._lengths[outcome.needed_length] += 1
            if outcome.doubled:
                kinds.append("doubled")
            if outcome.foreign:
                kinds.append("foreign")
                self._foreign.add(outcome.foreign)
            if outcome.earlier:
                kinds.append(f"earlier {outcome.status}")
            if outcome.unweighted:
                kinds.append("unweighted")
            if outcome.dropped:
                kinds.append("dropped")
                self._reasons.setdefault("dropped", "None of the tokens that it keeps is in the loss.")
            if outcome.lost_text:
                kinds.append("emptied")
                self._reasons.setdefault("emptied", inert(f"It loses {outcome.lost_text}."))
        for kind in kinds:
            # The place comes first, so that Ctrl+C cannot leave a counted kind without one.
            if self._tallies[kind] < _LISTED_ROWS:
                self._places[kind].append((index, place))
            self._tallies[kind] += 1

    def audit(
        self,
        request: AuditRequest,
        shape: Shape,
        encoding: str | None,
        status: Status,
        *,
        remarks: Iterable[Finding] = (),
        caveat: str = "",
    ) -> Audit:
        return Audit(
            status=status,
            request=request,
            recipe=request.recipe,
            shape=shape,
            tallies=self._tallies,
            places=dict(self._places),
            bad_rows=self._bad_rows,
            lengths=self._lengths,
            foreign=self._foreign,
            encoding=encoding,
            remarks=list(remarks),
            caveat=caveat,
            reasons=self._reasons,
        )
