"""An audit: the sentence, the lengths, the findings, and any example with its labels."""

from typing import TYPE_CHECKING

import streamlit as st

from inspector.common.wording import count
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, Figure, vertical_line
from inspector.render.ribbon_cells import plain_cells
from inspector.trace.stop_rule import Reason
from inspector.ui.components import ribbon, show_figure
from inspector.ui.finding_cards import finding_cards, outcome_headline
from inspector.ui.text_elements import note, reporting

if TYPE_CHECKING:
    from inspector.analysis.audit.audit_report import Audit

_MOST_TOKENS_SHOWN = 8_000
_BINS = 60


def report(audit: "Audit") -> None:
    detail = f"Read as {audit.shape.name}. A maximum length of {audit.length_for_99:,} keeps 99% whole."
    outcome_headline(audit.findings, audit.summary, detail)
    _lengths(audit)
    _example(audit)
    finding_cards(audit.findings)
    if audit.bad_rows:
        st.dataframe({"bad row": list(audit.bad_rows), "problem": list(audit.bad_rows.values())}, hide_index=True)


def _lengths(audit: "Audit") -> None:
    limit, cut = audit.recipe.max_length, STYLES[Reason.MAX_TOKENS]
    width = 1 + max(audit.lengths) // _BINS
    bins = {"start": (limit + 0.5) % width - width, "size": width}  # an edge falls on the limit

    def bars(name: str, colour: str, fits: bool) -> dict[str, object]:
        rows = {length: rows for length, rows in audit.lengths.items() if (length <= limit) == fits}
        sums = {"type": "histogram", "histfunc": "sum", "x": list(rows), "y": list(rows.values()), "xbins": bins}
        return sums | {"name": name, "marker": {"color": colour}}

    layout = {
        "barmode": "stack",
        "showlegend": True,
        "xaxis": {"title": {"text": "tokens up to the stop token"}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": "rows"}},
        "shapes": [vertical_line(limit + 0.5, cut.colour)] * (limit < 3 * max(audit.lengths)),
    }
    series = [bars("fits", GREY, True), bars(f"{cut.icon} cut at {limit:,}", cut.colour, False)]
    show_figure(Figure(series, layout, 220, "The lengths of the examples against the maximum length"), "lengths")


def _example(audit: "Audit") -> None:
    kinds = [kind for kind in ("truncated", "missing", "masked", "doubled", "foreign", "ok") if audit.tallies[kind]]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.segmented_control("Go to the first that is", kinds, default=kinds[0], required=True)
        total, first = audit.rows + audit.tallies["bad"], audit.places[kind][0][0] + 1
        number = st.number_input("Example", 1, total, first, width=160)
    with reporting():
        place, example = audit.example(number - 1)
        cells, kept = plain_cells(audit.vocabulary.tokens(example.ids[:_MOST_TOKENS_SHOWN])), set(example.kept)
        for position, cell in enumerate(cells):
            if position not in kept:
                cell.kept = 0
            if position not in kept or not example.is_learned(position):
                cell.classes.append("si-unsent")
        if len(kept) < len(example.ids) and 0 < example.kept_start <= len(cells):
            mark = (f"si-{Reason.MAX_TOKENS} si-acts", STYLES[Reason.MAX_TOKENS].icon, "The maximum length cuts here")
            cells[example.kept_start - 1].marks.append(mark)
        ribbon(cells, "example", label="The example's tokens")
        note("Grey tokens are masked out of the loss, and those struck out are cut off.")
        fate = "reaches the loss" if example.status == "ok" else f"is {example.status}"
        note(f"{place.capitalize()}, {count(len(example.ids), 'token')}: its stop token {fate}.")
