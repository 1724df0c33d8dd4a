"""An audit: the sentence, the lengths, the findings, and any example with its labels."""

import streamlit as st

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.labelled_example import Example
from inspector.common.wording import count
from inspector.render.audit_view import audit_headline, example_lengths_chart
from inspector.render.ending_styles import STYLES
from inspector.render.ribbon_cells import plain_cells
from inspector.storage.dataset_files import DataFile
from inspector.storage.tables import split_place
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.stop_rule import Reason
from inspector.ui.components import ribbon, show_figure
from inspector.ui.finding_cards import finding_cards
from inspector.ui.resources import vocabulary
from inspector.ui.result_links import Linkable
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import note, reporting

_MOST_TOKENS_SHOWN = 4_000
_KINDS = ("truncated", "missing", "masked", "doubled", "foreign", "emptied", "unweighted", "ok")
_NUMBER, _BROWSED = "audit_row_number", "audit_row_browsed"


def report(linkable: Linkable[Audit], file: DataFile | None) -> None:
    """An audit holds no rows, so an example is shown only beside the file."""
    audit = linkable.result
    st.html(audit_headline(audit))
    if audit.rows:
        show_figure(example_lengths_chart(audit), "lengths")
    if file and audit.rows:
        _example(audit, file)
    finding_cards(audit.findings)
    if audit.bad_rows:
        st.dataframe({"place": list(audit.bad_rows), "problem": list(audit.bad_rows.values())}, hide_index=True)
    save_and_export(linkable, audit)


def _example(audit: Audit, file: DataFile) -> None:
    from inspector.api.audit import audit_example, row_index  # imports transformers

    number, index = _choose_row(audit)
    with reporting():
        tokenizer = vocabulary(audit.request.tokenizer)
        place, example = audit_example(
            audit, file, tokenizer, row_index(audit, file, number) if index is None else index
        )
        fate = "reaches the loss" if example.status == "ok" else f"is {example.status}"
        whose = "an earlier turn's" if example.earlier else "its"
        lost = f" The template drops {example.lost_text}." if example.lost_text else ""
        dropped = " The trainer drops this row." if example.dropped else ""
        note(f"{place.capitalize()}, {count(len(example.ids), 'token')}: {whose} stop token {fate}.{lost}{dropped}")
        _ribbon(example, tokenizer, stamp=f"{id(audit)} {place}")


def _choose_row(audit: Audit) -> tuple[int, int | None]:
    """A row's number, counted as the findings count it, and its index if the audit lists it."""
    state, kinds = st.session_state, [kind for kind in _KINDS if audit.tallies[kind]]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.segmented_control("Go to rows that are", kinds, default=kinds[0], required=True)
        places = audit.places[kind]
        indices = {split_place(place)[1]: index for index, place in places}
        unit, first = split_place(places[0][1])
        if _NUMBER not in state or state.get(_BROWSED) != (kind, audit):
            state[_NUMBER], state[_BROWSED] = first, (kind, audit)

        def go_to_next() -> None:
            state[_NUMBER] = next((number for number in indices if number > state[_NUMBER]), first)

        number = st.number_input(unit.capitalize(), 1, key=_NUMBER, width=160)
        st.button(f"Next {'cut' if kind == 'truncated' else kind} row", on_click=go_to_next)
    if len(places) < audit.tallies[kind]:
        note(f"Next goes through the first {len(places):,} of these {audit.tallies[kind]:,} rows.")
    return number, indices.get(number)


def _ribbon(example: Example, tokenizer: Vocabulary, stamp: str) -> None:
    """Opens at the cut, or at the stop token of a row that is not cut."""
    length = len(example.ids)
    cut = example.kept_start or length - example.kept_end
    centre = max(0, (cut if example.is_cut else min(example.needed_length, length)) - 1)
    start = max(0, min(centre - _MOST_TOKENS_SHOWN // 2, length - _MOST_TOKENS_SHOWN))
    cells = plain_cells(tokenizer.tokens(example.ids[start : start + _MOST_TOKENS_SHOWN]))
    for position, cell in enumerate(cells, start):
        if not example.is_kept(position):
            cell.kept = 0
        if not example.is_kept(position) or not example.is_learned(position):
            cell.classes.append("si-unsent")
    if example.is_cut:
        mark = (f"si-{Reason.MAX_TOKENS} si-acts", STYLES[Reason.MAX_TOKENS].icon, "The maximum length cuts here")
        cells[centre - start].marks.append(mark)
    ribbon(cells, "example", label="The example's tokens", opens_at=(stamp, centre - start))
    part = f" Tokens {start + 1:,} to {start + len(cells):,} are shown." if len(cells) < length else ""
    note(f"Grey tokens are masked out of the loss, and those struck out are cut off.{part}")
