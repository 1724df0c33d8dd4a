"""The reports on parts of a log, as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.tallies import MOST_BAD_ROWS, MOST_EXAMPLES, OTHERS, FindingTally, Group, Place, StopEffect
from inspector.analysis.logs.timeline import Timeline


def merged(parts: Sequence[LogReport]) -> LogReport:
    """With the largest groups and the commonest findings first, and the earliest lines as examples."""
    request = parts[0].request

    def order(place: Place) -> tuple[int, int]:
        return request.files.index(place.file), place.line

    def tally(code: str) -> FindingTally:
        own = [part.tallies[code] for part in parts if code in part.tallies]
        examples = sorted(chain(*(it.examples for it in own)), key=lambda it: order(it.place))
        return FindingTally(
            sum(it.calls for it in own),
            sum(it.wasted_tokens for it in own),
            sum(it.uncounted for it in own),
            examples[:MOST_EXAMPLES],
        )

    tallies = {code: tally(code) for code in sorted({code for part in parts for code in part.tallies})}
    bad_rows = sorted(chain(*(part.bad_rows for part in parts)), key=lambda it: order(it.place))
    effects = [part.stop_effect for part in parts if part.stop_effect]
    effect = StopEffect(
        sum(it.calls for it in effects),
        sum(it.healthy for it in effects),
        sum(it.tokens_saved for it in effects),
        sum(it.without_text for it in effects),
        sorted(chain(*(it.examples for it in effects)), key=order)[:MOST_EXAMPLES],
    )
    return replace(
        parts[0],
        models=_groups([part.models for part in parts]),
        groups={field: _groups([part.groups[field] for part in parts]) for field in request.by},
        timeline=sum((part.timeline for part in parts), Timeline()),
        tallies=dict(sorted(tallies.items(), key=lambda item: -item[1].calls)),
        unknown_reasons=dict(sum((Counter(part.unknown_reasons) for part in parts), Counter[str]())),
        bad_rows=tuple(bad_rows[:MOST_BAD_ROWS]),
        bad_row_count=sum(part.bad_row_count for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        uncounted=sum(part.uncounted for part in parts),
        runaways=sum(part.runaways for part in parts),
        stop_effect=effect if effects else None,
    )


def _groups(parts: Sequence[dict[str, Group]]) -> dict[str, Group]:
    """A name that one part may have counted among the others has no true count of its own, so it joins them."""
    crowded = [part for part in parts if OTHERS in part]
    groups: dict[str, Group] = {}
    for name, group in chain(*(part.items() for part in parts)):
        known = name if all(name in part for part in crowded) else OTHERS
        groups[known] = groups.get(known, Group()) + group
    return dict(sorted(groups.items(), key=lambda item: (item[0] == OTHERS, -item[1].calls, item[0])))
