"""The columns of limits in a forecast's or a log's table. One that nobody knows becomes a sentence."""

from collections.abc import Callable, Sequence

from inspector.analysis.length_curve import Limit
from inspector.common.wording import listed
from inspector.render.safe_html import note_html, table_html

_CURES = {
    "longer samples": "let them run longer",
    "a longer context": "shorten the prompts or widen the context",
    "the missing samples": "finish it",
    "answers with text": "try another prompt or prompt format",
}


def limits_html(
    columns: list[str], rows: list[list[str]], limits: Sequence[Sequence[Limit]], text: Callable[[Limit], str] = str
) -> str:
    """Each row is followed by its limits, one for each share. `text` words a limit, or what it needs."""
    by_share = list(zip(*limits, strict=True))
    known = [column for column in by_share if not all(limit.needs for limit in column)]
    shares_by_need: dict[str, list[str]] = {}
    for column in by_share:
        if column not in known:
            needs = dict.fromkeys(_what_it_needs(limit, text(limit)) for limit in column)
            shares_by_need.setdefault(", or ".join(needs), []).append(f"{column[0].share:.0%}")
    columns = [*columns, *(f"Limit for {column[0].share:.0%}" for column in known)]
    rows = [[*row, *(text(column[index]) for column in known)] for index, row in enumerate(rows)]
    unknown = "; ".join(f"for {listed(shares)} ({need})" for need, shares in shares_by_need.items())
    table = table_html(columns, rows) if columns and rows else ""
    return table + (note_html(f"The limit is not known yet {unknown}.") if unknown else "")


def _what_it_needs(limit: Limit, text: str) -> str:
    why = text.removeprefix("unknown: ")
    return f"{why}: {_CURES[limit.needs]}" if limit.needs in _CURES else why
