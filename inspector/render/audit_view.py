"""An audit: the sentence, and the examples' lengths against the maximum."""

from pathlib import PurePath

from inspector.analysis.audit.audit_report import Audit
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, Figure, Spec, vertical_line
from inspector.render.safe_html import findings_headline
from inspector.trace.stop_rule import Reason

_BINS = 60


def audit_headline(audit: Audit) -> str:
    source = f"{PurePath(audit.request.file).name}, for {audit.request.tokenizer}."
    return findings_headline(audit, audit.findings, audit.summary, f"{source} {audit.reading} {audit.length_advice}")


def example_lengths_chart(audit: Audit) -> Figure:
    limit, cut = audit.recipe.max_length, STYLES[Reason.MAX_TOKENS]
    width = 1 + audit.length_for_all // _BINS
    bins = {"start": (limit + 0.5) % width - width, "size": width}  # so that a bin's edge falls on the limit

    def bars(name: str, colour: str, fits: bool) -> Spec:
        rows = {length: rows for length, rows in audit.lengths.items() if (length <= limit) == fits}
        sums = {"type": "histogram", "histfunc": "sum", "x": list(rows), "y": list(rows.values()), "xbins": bins}
        return sums | {"name": name, "marker": {"color": colour}}

    layout = {
        "barmode": "stack",
        "showlegend": True,
        "xaxis": {"title": {"text": "tokens up to the stop token"}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": "rows"}},
        "shapes": [vertical_line(limit + 0.5, cut.colour)] if limit < 3 * audit.length_for_all else [],
    }
    series = [bars("fits", GREY, True), bars(f"{cut.icon} needs over {limit:,}", cut.colour, False)]
    return Figure(series, layout, 220, "The lengths of the examples against the maximum length")
