"""The single pass over a log."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.log_request import LONGEST_OUTPUT, LogRequest
from inspector.analysis.logs.tallies import (
    MOST_BAD_ROWS,
    MOST_EXAMPLES,
    MOST_GROUPS,
    NOT_GIVEN,
    OTHERS,
    BadRow,
    Example,
    FindingTally,
    Group,
    Place,
    StopEffect,
)
from inspector.analysis.logs.timeline import Timeline
from inspector.calls.call import COMPLETED, CUT, Call, Outcome
from inspector.calls.log_files import LogRow
from inspector.findings import rules
from inspector.findings.call import faults_of
from inspector.findings.call.fault import Fault, share_after
from inspector.findings.registry import known_codes

_LONGEST_NAME = 200
# More room would not have helped these, so they say nothing of the limit that answers need.
_RUNAWAYS = {rule.code for rule in (rules.REPETITION_LOOP, rules.INVENTED_TURN, rules.SPECIAL_TOKEN_LEAK)}


class CallRow(NamedTuple):
    """One call, as a table or a CSV file lists it."""

    line: int
    outcome: Outcome
    output_tokens: int | None
    findings: str
    file: str
    choice: int
    model: str | None
    reported_reason: str | None
    reasoning_tokens: int | None
    max_tokens: int | None


OnCall = Callable[[CallRow, Call], object]


class LogCounter:
    def __init__(self, request: LogRequest, on_call: OnCall | None = None) -> None:
        self._request, self._on_call, self._ignored = request, on_call, known_codes(request.ignore)
        self._models: dict[str, Group] = {}
        self._fields: list[dict[str, Group]] = [{} for _ in request.by]
        self._timeline, self._stops = Timeline(), StopEffect()
        self._findings: dict[str, FindingTally] = {}
        self._unknown_reasons: dict[str, int] = {}
        self._bad_rows: list[BadRow] = []
        self._bad_row_count = self._tokens = self._uncounted = self._runaways = 0

    def add(self, file: str, row: LogRow) -> None:
        if row.problem:
            self._bad_row_count += 1
            if len(self._bad_rows) < MOST_BAD_ROWS:
                self._bad_rows.append(BadRow(Place(file, row.line), row.problem))
        for call in row.calls:
            faults = faults_of(call)
            length = self._length_of(call, faults)
            _count(self._models, call.model, call.outcome, length)
            if self._fields:
                for groups, value in zip(self._fields, row.groups, strict=True):
                    _count(groups, value, call.outcome, length)
            if call.created:
                self._timeline.add(call.created, call.outcome)
            if not call.choice:
                self._tokens += call.all_output_tokens or call.output_tokens or 0
            if self._request.stop:
                self._try_stops(call, not faults, Place(file, row.line))
            if faults:
                faults = [fault for fault in faults if fault.finding.code not in self._ignored]
                self._count_faults(call, faults, Place(file, row.line))
            if self._on_call:
                self._on_call(_call_row(file, row.line, call, faults), call)

    def report(self) -> LogReport:
        return LogReport(
            request=self._request,
            models=self._models,
            groups=dict(zip(self._request.by, self._fields, strict=True)),
            timeline=self._timeline,
            tallies=self._findings,
            unknown_reasons=self._unknown_reasons,
            bad_rows=tuple(self._bad_rows),
            bad_row_count=self._bad_row_count,
            output_tokens=self._tokens,
            uncounted=self._uncounted,
            runaways=self._runaways,
            stop_effect=self._stops if self._request.stop else None,
        )

    def _length_of(self, call: Call, faults: list[Fault]) -> int | None:
        """What the call says about how long answers run, if anything. It is negative for one that was cut."""
        is_cut, tokens = call.outcome in CUT, call.output_tokens
        if not is_cut and call.outcome not in COMPLETED:
            return None
        if tokens is None or not 0 <= tokens <= LONGEST_OUTPUT:
            self._uncounted += 1
            return None
        for fault in faults:
            if is_cut and fault.wasted and fault.finding.code in _RUNAWAYS:
                self._runaways += 1
                return None
            is_cut = is_cut or fault.finding.code == rules.REASON_CONTRADICTED.code
        return -(tokens or 1) if is_cut else tokens or 1

    def _count_faults(self, call: Call, faults: list[Fault], place: Place) -> None:
        if call.outcome is Outcome.UNKNOWN:
            reason = _name(self._unknown_reasons, call.reported_reason)
            self._unknown_reasons[reason] = self._unknown_reasons.get(reason, 0) + 1
        for finding, wasted in faults:
            tally = self._findings.get(finding.code) or self._findings.setdefault(finding.code, FindingTally())
            tally.calls += 1
            tally.wasted_tokens += round(wasted * (call.output_tokens or 0))
            tally.uncounted += call.output_tokens is None
            if len(tally.examples) < MOST_EXAMPLES:
                tally.examples.append(Example(place, finding))

    def _try_stops(self, call: Call, is_healthy: bool, place: Place) -> None:
        effect = self._stops
        effect.without_text += not call.has_text
        starts = [start for stop in self._request.stop if (start := call.answer.find(stop)) >= 0]
        if not starts:
            return
        effect.calls += 1
        effect.tokens_saved += round(share_after(call, min(starts)) * (call.output_tokens or 0))
        if is_healthy and (call.answer[min(starts) :].strip() or call.tool_calls):
            effect.healthy += 1
            if len(effect.examples) < MOST_EXAMPLES:
                effect.examples.append(place)


def _count(groups: dict[str, Group], name: str | None, outcome: Outcome, length: int | None) -> None:
    group = groups.get(name or NOT_GIVEN) or groups.setdefault(_name(groups, name), Group())
    group.counts[outcome] = group.counts.get(outcome, 0) + 1
    if length is not None:
        lengths = group.finished if length > 0 else group.cut
        lengths[abs(length)] = lengths.get(abs(length), 0) + 1
        group.cut_by_context += outcome is Outcome.CONTEXT_LIMIT


def _name(known: Collection[str], name: str | None) -> str:
    """A field such as a request id has a value for each row, which would make memory grow with the log."""
    name = (name or NOT_GIVEN)[:_LONGEST_NAME]
    return name if name in known or len(known) < MOST_GROUPS else OTHERS


def _call_row(file: str, line: int, call: Call, faults: list[Fault]) -> CallRow:
    return CallRow(
        line,
        call.outcome,
        call.output_tokens,
        " ".join(fault.finding.code for fault in faults),
        file,
        call.choice,
        call.model,
        call.reported_reason,
        call.reasoning_tokens,
        call.max_tokens,
    )
