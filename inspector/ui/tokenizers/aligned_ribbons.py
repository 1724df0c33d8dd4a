"""Several tokenizers' ribbons, one above another, lined up by the characters of the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import takewhile

import streamlit as st

from inspector.analysis.compare_tokenizers import Cut
from inspector.render.ending_styles import STYLES
from inspector.render.safe_html import safe, token_chip
from inspector.tokenizing.encoded_text import Span
from inspector.trace.model_choice import short_name

WINDOW = 400
"""How many characters are drawn at once."""
_LINE_WIDTH = 98


def aligned_ribbons(cuts: Sequence[Cut], start: int) -> None:
    rows = [_spans_from(cut, start) for cut in cuts]
    lines = [_line(cuts, rows, begin, end) for begin, end in _lines(cuts, rows)]
    st.html(f'<div class="si-ribbon si-aligned" tabindex="0">{"".join(lines)}</div>')


def _spans_from(cut: Cut, start: int) -> list[Span]:
    reach = cut.encoding.reach
    first = bisect_left(reach, reach[bisect_right(reach, start) - 1])
    return list(takewhile(lambda span: span.start < start + WINDOW, cut.encoding.spans(first)))


def _lines(cuts: Sequence[Cut], rows: list[list[Span]]) -> Iterator[tuple[int, int]]:
    """The first and past-the-last character of each line."""
    blocks = list(_blocks(cuts, rows))
    begin, used = 0, 0.0
    for start, width in blocks:
        if used and used + width > _LINE_WIDTH:
            yield begin, start
            begin, used = start, 0.0
        used += width
    yield begin, len(cuts[0].encoding.text) + 1


def _blocks(cuts: Sequence[Cut], rows: list[list[Span]]) -> Iterator[tuple[int, float]]:
    """The start and width of each run between boundaries that all tokenizers share, cut if it is very long."""
    widths = [{span.start: _width(cut, span) for span in row} for cut, row in zip(cuts, rows, strict=True)]
    begin, totals = 0, [0.0] * len(rows)
    for start in sorted({start for row in widths for start in row}):
        if all(start in row for row in widths) or max(totals) > _LINE_WIDTH * 0.8:
            yield begin, max(totals)
            begin, totals = start, [0.0] * len(rows)
        totals = [total + row.get(start, 0) for total, row in zip(totals, widths, strict=True)]
    yield begin, max(totals)


def _width(cut: Cut, span: Span) -> float:
    """In monospace columns, roughly. Any byte outside ASCII may be drawn as two hex digits."""
    pieces = [cut.encoding.stream.tokens[index].bytes for index in span.tokens]
    return sum(0.6 + sum(1 if byte < 0x80 else 1.7 for byte in piece) for piece in pieces)


def _line(cuts: Sequence[Cut], rows: list[list[Span]], begin: int, end: int) -> str:
    shown = [[span for span in row if begin <= span.start < end] for row in rows]
    edges = sorted({edge for row in shown for span in row for edge in (span.start, span.end)})
    column = {edge: number for number, edge in enumerate(edges, 2)}
    cells = []
    for number, (cut, row) in enumerate(zip(cuts, shown, strict=True), 1):
        cells.append(
            f'<small style="grid-area:{number}/1" title="{safe(cut.name)}">{safe(short_name(cut.name))}</small>'
        )
        for span in row:
            chips = "".join(_chip(cut, index) for index in span.tokens)
            cells.append(f'<div style="grid-area:{number}/{column[span.start]}/auto/{column[span.end]}">{chips}</div>')
    return f'<div class="si-line">{"".join(cells)}</div>'


def _chip(cut: Cut, index: int) -> str:
    token, ending = cut.encoding.stream.tokens[index], cut.ending
    flags = {"si-unsent": index >= ending.tokens, "si-unknown": token.token_id == cut.encoding.unknown_id}
    classes = " ".join(name for name, is_set in flags.items() if is_set)
    if cut.fits_whole or index != ending.tokens - 1:
        return token_chip(token, classes)
    style = STYLES[ending.reason]
    mark = f'<b class="si-mark si-acts si-{ending.reason}" data-icon="{style.icon}" title="{style.name} cuts here"></b>'
    return token_chip(token, classes) + mark
