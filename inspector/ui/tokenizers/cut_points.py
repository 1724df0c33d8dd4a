"""The comparison itself: the sentence, the ribbons, the table and the plot."""

from collections.abc import Sequence

import streamlit as st

from inspector.analysis.compare_tokenizers import CAVEAT, Cut, cut_of, summary
from inspector.common.network import NeedsNetworkError
from inspector.common.wording import count, listed
from inspector.render.ending_styles import STYLES
from inspector.render.figures import Figure, chart_text, series_line, vertical_line
from inspector.render.safe_html import reason_label, safe
from inspector.tokenizing.encoded_text import Encoding
from inspector.trace.model_choice import short_name
from inspector.trace.settings import MOST_TOKENS, Brakes
from inspector.trace.stop_rule import Reason
from inspector.ui import links
from inspector.ui.components import show_figure
from inspector.ui.resources import vocabulary
from inspector.ui.text_elements import headline, reporting, table
from inspector.ui.tokenizers import builder
from inspector.ui.tokenizers.aligned_ribbons import WINDOW, aligned_ribbons
from inspector.ui.tokenizers.inputs import BUILT

_MOST_POINTS = 500


def cuts_of(text: str, names: Sequence[str], brakes: Brakes) -> list[Cut]:
    """A tokenizer that fails is reported, and the rest are still compared."""
    before: dict[str, Encoding] = st.session_state.get("encodings", {})
    encodings = st.session_state["encodings"] = {}
    absent = []
    for name in names:
        with reporting(), st.spinner("Loading a tokenizer"), links.fetching(name):
            try:
                tokenizer = builder.built(name) if name in BUILT else vocabulary(name)
            except NeedsNetworkError:
                absent.append(name)
                continue
            known = before.get(name)
            is_current = known and known.vocabulary is tokenizer and known.text == text
            encodings[name] = known if is_current else Encoding(tokenizer, text)
    if absent:
        links.offer_download(f"Not on disk yet: {listed(absent)}. Only tokenizers are fetched, a few megabytes each.")
    return [cut_of(encoding, brakes) for encoding in encodings.values()]


def sentence_and_ribbons(cuts: Sequence[Cut]) -> None:
    first = min(cuts, key=lambda cut: (cut.fits_whole, cut.characters))
    headline(Reason.UNRECORDED if first.fits_whole else first.ending.reason, summary(cuts), CAVEAT)
    length, start = len(first.encoding.text), 0
    if length > WINDOW:
        near_cut = 0 if first.fits_whole else max(0, first.characters - WINDOW // 8)
        start = st.slider(f"Show {WINDOW} characters from", 0, length - 1, min(near_cut, length - 1))
    aligned_ribbons(cuts, start)


def counts(cuts: Sequence[Cut]) -> None:
    rows = [
        [
            safe(short_name(cut.name)),
            f"{cut.tokens:,}",
            f"{cut.unknown:,}",
            "fits whole" if cut.fits_whole else reason_label(cut.ending.reason),
            safe(cut.place + (f", losing {count(cut.lost, 'character')}" if cut.lost else "")),
        ]
        for cut in cuts
    ]
    table(["Tokenizer", "Tokens", "Unknown", "Ended by", "Reaches"], rows)


def delivery_chart(cuts: Sequence[Cut], brakes: Brakes) -> None:
    longest = max(2, *(cut.tokens for cut in cuts))
    limits = sorted({*range(0, longest, 1 + longest // _MOST_POINTS), longest, min(brakes.max_tokens, longest)})
    lines = []
    for index, cut in enumerate(cuts):
        unlimited = cut_of(cut.encoding, Brakes(stop=brakes.stop, max_tokens=MOST_TOKENS))
        ceiling = len(cut.encoding.text) if unlimited.ending.reason is Reason.MAX_TOKENS else unlimited.characters
        last = cut.tokens if unlimited.ending.reason is Reason.MAX_TOKENS else unlimited.ending.tokens
        delivered = [cut.encoding.reach[limit] if limit < last else ceiling for limit in limits]
        name = chart_text(short_name(cut.name) + (" (loses text)" if cut.unknown else ""))
        lines.append({"x": limits, "y": delivered, "name": name, "mode": "lines", "line": series_line(index)})
    layout = {
        "hovermode": "x unified",
        "xaxis": {"title": {"text": "max_tokens"}, "range": [0, longest]},
        "yaxis": {"title": {"text": "characters reached"}},
        "shapes": [vertical_line(brakes.max_tokens, STYLES[Reason.MAX_TOKENS].colour)],
    }
    show_figure(Figure(lines, layout, 270, "Characters delivered against max_tokens, for each tokenizer"), "delivery")
