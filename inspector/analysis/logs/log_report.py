"""What a log shows: how its calls ended, what went wrong, and the limit that would let them finish."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from inspector.analysis.length_curve import SHARES, LengthCurve, Limit
from inspector.analysis.logs.log_request import LogRequest
from inspector.analysis.logs.tallies import BadRow, FindingTally, Group, Place, StopEffect
from inspector.analysis.logs.timeline import Timeline
from inspector.calls.call import COMPLETED, Outcome
from inspector.common.wording import count, listed, quote
from inspector.findings.finding import Finding
from inspector.trace.result import Result, Status

_ENDED = {
    Outcome.MAX_TOKENS: "cut by max_tokens",
    Outcome.CONTEXT_LIMIT: "cut by the context",
    Outcome.FILTERED: "filtered",
    Outcome.ERROR: "failed",
    Outcome.INTERRUPTED: "interrupted",
    Outcome.UNKNOWN: "ended for an unknown reason",
}
_WHY_NO_LIMIT = {"longer samples": "too many calls were cut", "a longer context": "the context cut too many"}


@dataclass(frozen=True, kw_only=True, repr=False)
class LogReport(Result):
    """Each choice of a response counts as a call."""

    request: LogRequest
    models: dict[str, Group] = field(default_factory=dict)
    groups: dict[str, dict[str, Group]] = field(default_factory=dict)
    """By each field of `request.by`, then by its value."""
    timeline: Timeline = field(default_factory=Timeline)
    tallies: dict[str, FindingTally] = field(default_factory=dict)
    """By finding code, the commonest first."""
    unknown_reasons: dict[str, int] = field(default_factory=dict)
    bad_rows: tuple[BadRow, ...] = ()
    """The first of `bad_row_count`."""
    bad_row_count: int = 0
    output_tokens: int = 0
    uncounted: int = 0
    runaways: int = 0
    """These two are left out of the limits: calls with no token count of their own, and cut ones that ran away."""
    stop_effect: StopEffect | None = None

    def __repr__(self) -> str:
        return f"<LogReport: {self.summary}>"

    @cached_property
    def total(self) -> Group:
        return sum(self.models.values(), Group())

    @property
    def calls(self) -> int:
        return self.total.calls

    @property
    def counts(self) -> dict[Outcome, int]:
        return {outcome: self.total.counts[outcome] for outcome in Outcome if outcome in self.total.counts}

    @property
    def groupings(self) -> list[tuple[str, dict[str, Group]]]:
        return [("model", self.models), *self.groups.items()]

    @cached_property
    def curve(self) -> LengthCurve:
        return self.total.curve

    @property
    def limits(self) -> list[Limit]:
        return [self.limit_for(share) for share in SHARES]

    def limit_for(self, share: float) -> Limit:
        return limit_of(self.curve, share)

    @property
    def findings(self) -> list[Finding]:
        """One for each code, with its count and cost. Its evidence and remedy are those of the first example."""
        return [self._finding(tally) for tally in self.tallies.values() if tally.examples]

    @property
    def summary(self) -> str:
        early = sorted(((n, it) for it, n in self.counts.items() if it not in COMPLETED), reverse=True)
        ended_early, calls = sum(number for number, _ in early), count(self.calls, "call")
        sentences = ["Only part of the log was read."] if self.status is not Status.WHOLE else []
        if early:
            ways = listed(f"{number:,} {_ENDED[outcome]}" for number, outcome in early)
            sentences.append(f"{ended_early:,} of {calls} ({self.share_of(ended_early)}) did not finish: {ways}.")
        else:
            faults = f", but the findings show {count(len(self.tallies), 'kind')} of fault" if self.tallies else ""
            sentences.append(f"All {calls} finished{faults}." if self.calls else "No call was read.")
        if known := next((limit for limit in map(self.limit_for, (0.95, 0.9)) if limit.tokens), None):
            sentences.append(f"A max_tokens of {known.tokens:,} lets {known.share:.0%} of answers finish.")
        if self.bad_row_count:
            sentences.append(f"{count(self.bad_row_count, 'row')} could not be read.")
        return " ".join(sentences)

    @property
    def basis(self) -> str:
        """Which calls the limits rest on."""
        left_out = [f"{self.runaways:,} that looped or ran past their turn"] if self.runaways else []
        left_out += [f"{count(self.uncounted, 'call')} with no token count"] if self.uncounted else []
        return (
            f"Limits are estimated from {count(self.curve.answers, 'call')}, of which {sum(self.curve.cut.values()):,} "
            f"were cut and count as longer than their own caps{f'; left out: {listed(left_out)}' if left_out else ''}."
        )

    def share_of(self, calls: int) -> str:
        share = calls / self.calls
        return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"

    def with_limit(self, max_tokens: int) -> str:
        """What this limit would have done to these calls, as a sentence."""
        curve, limit = self.curve, f"A max_tokens of {max_tokens:,}"
        if not curve.answers:
            return "The log has no token counts, so what another limit would do is unknown."
        if (share := curve.share_cut(max_tokens)) is None:
            return f"What {limit.lower()} would cut is unknown: no call was let run that long."
        lost = sum(calls for length, calls in curve.finished.items() if length > max_tokens)
        lengths = (*curve.finished.items(), *curve.cut.items())
        saved = sum(calls * (length - max_tokens) for length, calls in lengths if length > max_tokens)
        sentence = f"{limit} would cut an estimated {share.as_share()} of answers."
        if saved:
            sentence += f" It would have cut {count(lost, 'call')} that finished, and saved {count(saved, 'token')}."
        return sentence

    @property
    def with_stops(self) -> str:
        """What the request's stop sequences would have done to the answers, as a sentence."""
        if not (effect := self.stop_effect):
            return ""
        stops = f"Stopping at {listed(map(quote, self.request.stop), 'or')}"
        unknown = f" The log has no text for {count(effect.without_text, 'call')}." if effect.without_text else ""
        if not effect.calls:
            return f"{stops} would have changed no answer.{unknown}"
        harm = "None of them was a healthy call."
        if effect.healthy:
            harm = f"{effect.healthy:,} of them had finished with no fault, and would lose text "
            harm += f"({self.lines(effect.examples)})."
        saved = f"saved about {count(effect.tokens_saved, 'token')}"
        return f"{stops} would have ended {count(effect.calls, 'call')} earlier and {saved}. {harm}{unknown}"

    @property
    def what_ifs(self) -> list[str]:
        limit = self.request.max_tokens
        return list(filter(None, (self.with_limit(limit) if limit else "", self.with_stops)))

    def lines(self, places: list[Place]) -> str:
        if len(self.request.files) > 1:
            return ", ".join(map(str, places))
        return f"line{'s' if len(places) > 1 else ''} {', '.join(str(place.line) for place in places)}"

    def document(self) -> dict[str, Any]:
        limit = self.request.max_tokens
        cut = self.curve.share_cut(limit) if limit and self.curve.answers else None
        return {
            "summary": self.summary,
            "calls": self.calls,
            "counts": self.counts,
            "output_tokens": self.output_tokens,
            "limits": [asdict(it) for it in self.limits],
            "share_cut": cut and {"max_tokens": limit} | cut._asdict(),
            "stop_effect": self.stop_effect and asdict(self.stop_effect),
            "findings": [_tally_document(it, self.tallies[it.code]) for it in self.findings],
            "unknown_reasons": self.unknown_reasons,
            "by": {name: _groups_document(groups) for name, groups in self.groupings},
            "over_time": [{"start": start.isoformat(), "counts": counts} for start, counts in self.timeline.rows],
            "bad_rows": [asdict(row.place) | {"problem": row.problem} for row in self.bad_rows],
            "bad_row_count": self.bad_row_count,
        }

    def _finding(self, tally: FindingTally) -> Finding:
        first = tally.examples[0].finding
        cost = f", about {count(tally.wasted_tokens, 'token')} wasted" if tally.wasted_tokens else ""
        cost += f" ({tally.uncounted:,} have no count)" if tally.wasted_tokens and tally.uncounted else ""
        title = f"{_name_of(first.code)}: {count(tally.calls, 'call')} ({self.share_of(tally.calls)}){cost}."
        lines = self.lines([example.place for example in tally.examples])
        evidence = f"See {lines}. In the first: {first.title} {first.evidence}"
        return replace(first, title=title, evidence=evidence, fix=None)


def limit_of(curve: LengthCurve, share: float) -> Limit:
    limit = curve.limit_for(share)
    return limit if curve.answers else Limit(share, needs="more samples")


def limit_text(limit: Limit) -> str:
    """As a forecast words it, but of calls."""
    if limit.needs == "more samples":
        return f"unknown: needs {limit.samples_needed:,} calls"
    return f"unknown: {_WHY_NO_LIMIT[limit.needs]}" if limit.needs else str(limit)


def _name_of(code: str) -> str:
    return code.replace("_", " ").capitalize().replace("json", "JSON")


def _tally_document(finding: Finding, tally: FindingTally) -> dict[str, Any]:
    examples = [
        asdict(it.place) | {"title": it.finding.title, "evidence": it.finding.evidence} for it in tally.examples
    ]
    return asdict(finding) | {"count": tally.calls, "wasted_tokens": tally.wasted_tokens, "examples": examples}


def _groups_document(groups: dict[str, Group]) -> dict[str, Any]:
    curves = {name: group.curve for name, group in groups.items()}
    return {
        name: {"calls": it.calls, "counts": it.counts, "limits": [asdict(limit_of(curves[name], n)) for n in SHARES]}
        for name, it in groups.items()
    }
