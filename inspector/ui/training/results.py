"""An audit: the sentence, the lengths, the findings, and any example with its labels."""

import streamlit as st

from inspector.analysis.audit.audit_report import Audit
from inspector.common.wording import count
from inspector.render.audit_view import audit_headline, example_lengths_chart
from inspector.render.ending_styles import STYLES
from inspector.render.ribbon_cells import plain_cells
from inspector.storage.dataset_files import DataFile
from inspector.trace.stop_rule import Reason
from inspector.ui.components import ribbon, show_figure
from inspector.ui.finding_cards import finding_cards
from inspector.ui.resources import vocabulary
from inspector.ui.result_links import Linkable
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import note, reporting

_MOST_TOKENS_SHOWN = 8_000


def report(linkable: Linkable[Audit], file: DataFile | None) -> None:
    """An audit holds no rows, so an example is shown only beside the file."""
    audit = linkable.result
    st.html(audit_headline(audit))
    show_figure(example_lengths_chart(audit), "lengths")
    if file:
        _example(audit, file)
    finding_cards(audit.findings)
    if audit.bad_rows:
        st.dataframe({"bad row": list(audit.bad_rows), "problem": list(audit.bad_rows.values())}, hide_index=True)
    save_and_export(linkable, audit)


def _example(audit: Audit, file: DataFile) -> None:
    from inspector.api.audit import audit_example  # imports transformers

    kinds = [kind for kind in ("truncated", "missing", "masked", "doubled", "foreign", "ok") if audit.tallies[kind]]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.segmented_control("Go to the first that is", kinds, default=kinds[0], required=True)
        total, first = audit.rows + audit.tallies["bad"], audit.places[kind][0][0] + 1
        number = st.number_input("Example", 1, total, first, width=160)
    with reporting():
        tokenizer = vocabulary(audit.request.tokenizer)
        place, example = audit_example(audit, file, tokenizer, number - 1)
        cells, kept = plain_cells(tokenizer.tokens(example.ids[:_MOST_TOKENS_SHOWN])), set(example.kept)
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
