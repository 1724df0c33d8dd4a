"""What an audit found, and what that means for learning to stop."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any, get_args

from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.labelled_example import Example, RowStatus
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.common.errors import InspectorError
from inspector.common.wording import count, inert, listed, percent, quote
from inspector.findings.dataset import row_rules
from inspector.findings.finding import Finding, by_severity
from inspector.findings.registry import without
from inspector.storage.files import encoding_note
from inspector.trace.result import Result, Status

_LISTED_ROWS = 1_000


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

    @property
    def is_consistent(self) -> bool:
        """False only of a stored audit that has been damaged."""
        counted = [*self.tallies.values(), *self.lengths, *self.lengths.values()]
        has_places = all(self.places.get(kind) for kind, rows in self.tallies.items() if rows)
        return has_places and min(counted, default=-1) >= 0 and 0 < self.rows == self.lengths.total()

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
        return next(length for length, rows in zip(lengths, kept, strict=True) if 100 * rows >= 99 * self.rows)

    @property
    def length_for_all(self) -> int:
        """The smallest maximum length that keeps every row's stop token, or would once each has one."""
        return max(self.lengths)

    @property
    def length_advice(self) -> str:
        limit, longest = self.recipe.max_length, self.length_for_all
        rows = "every row" if self.status is Status.WHOLE and not self.tallies["bad"] else "every row that was audited"
        added = ", with a stop token added where it is missing" if self.tallies["missing"] else ""
        if longest > limit:
            return f"A maximum length of {longest:,} keeps {rows}{added}."
        return f"The present length of {limit:,} keeps {rows}{added}: the longest needs {longest:,}."

    @property
    def reading(self) -> str:
        """How the file was read."""
        columns = listed(map(quote, self.shape.columns.values()))
        return f"Read as {self.shape.name}, from {columns}. {encoding_note(self.encoding)}".strip()

    @property
    def summary(self) -> str:
        ok, sentences = self.counts["ok"], []
        if self.status is not Status.WHOLE:
            rows_read = count(self.rows + self.tallies["bad"], "row")
            sentences.append(f"This audit covers only the first {rows_read}, because it was cancelled.")
        share = f" ({_share(ok, self.rows)})" if self.status is Status.WHOLE else ""
        sentences.append(f"The stop token reaches the loss in {ok:,} of {count(self.rows, 'example')}{share}.")
        faults = [
            f"{status} in {rows:,}"
            for status, rows in self.counts.items()
            if rows and status != "ok" and row_rules.RULE_OF_KIND[status].code not in self.request.ignore
        ]
        if faults:
            sentences.append(f"It is {listed(faults)}.")
        if self.tallies["bad"] and row_rules.RULE_OF_KIND["bad"].code not in self.request.ignore:
            sentences.append(f"{count(self.tallies['bad'], 'other row')} could not be audited.")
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
        )
        return by_severity(without(found, self.request.ignore))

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
            **{kind: self.tallies[kind] for kind in ("doubled", "foreign", "bad")},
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

    def add(self, index: int, place: str, outcome: Example | InspectorError) -> None:
        if isinstance(outcome, InspectorError):
            kinds = ["bad"]
            if len(self._bad_rows) < _LISTED_ROWS:
                self._bad_rows[place] = inert(str(outcome))  # it may quote bytes that JSON cannot hold
        else:
            kinds = [outcome.status]
            self._lengths[outcome.needed_length] += 1
            if outcome.doubled:
                kinds.append("doubled")
            if outcome.foreign:
                kinds.append("foreign")
                self._foreign.add(outcome.foreign)
        for kind in kinds:
            # The place comes first, so that Ctrl+C cannot leave a counted kind without one.
            if self._tallies[kind] < _LISTED_ROWS:
                self._places[kind].append((index, place))
            self._tallies[kind] += 1

    def audit(self, request: AuditRequest, shape: Shape, encoding: str | None, status: Status) -> Audit:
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
        )
