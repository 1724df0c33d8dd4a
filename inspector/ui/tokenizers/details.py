"""Each tokenizer's view of the stop sequences, and its special and unknown tokens."""

from collections.abc import Sequence

import streamlit as st

from inspector.analysis.compare_tokenizers import Cut
from inspector.analysis.stop_tokenization import special_tokens, spelling_status, stop_facts
from inspector.common.wording import quote
from inspector.render.safe_html import safe, token_chip
from inspector.trace.model_choice import short_name
from inspector.trace.model_info import WELL_KNOWN_STOPS
from inspector.trace.tokens import Token
from inspector.ui.text_elements import note, table

_EXAMPLE_STOP = "\n"
_LISTED = 6


def stop_sequences(cuts: Sequence[Cut], sequences: Sequence[str]) -> None:
    if not sequences:
        note("A newline is shown as an example. Add your own stop sequences in the sidebar.")
    for sequence in sequences or [_EXAMPLE_STOP]:
        with st.spinner("Reading each vocabulary"):
            facts = [stop_facts(cut.encoding, sequence) for cut in cuts]
        rows = [
            [
                safe(short_name(cut.name)),
                _chips(it.alone),
                _chips(it.in_context),
                _chips(it.overshooting),
                safe(it.remark),
            ]
            for cut, it in zip(cuts, facts, strict=True)
        ]
        columns = [quote(sequence), "Alone", "In context", "Tokens that run past its end", ""]
        table(columns, rows, [not it.producible for it in facts])


def stop_spellings(cuts: Sequence[Cut]) -> None:
    note("A spelling stops a model only where it is one token. Anywhere else it is plain text.")
    rows = []
    for spelling in WELL_KNOWN_STOPS:
        statuses = [spelling_status(cut.encoding.vocabulary, spelling) for cut in cuts]
        cells = [f"<strong>{status}</strong>" if status.startswith("one") else status for status in statuses]
        rows.append([f'<span class="si-mono">{safe(spelling)}</span>', *cells])
    table(["Spelling", *(short_name(cut.name) for cut in cuts)], rows)


def specials_and_losses(cuts: Sequence[Cut]) -> None:
    rows = []
    for cut in cuts:
        losses = cut.encoding.losses().most_common()
        changes = [
            safe(f"{quote(written, 16)} → {quote(decoded, 16)} ×{times:,}")
            for (written, decoded), times in losses[:_LISTED]
        ]
        changes += [f"and {len(losses) - _LISTED:,} more"] if len(losses) > _LISTED else []
        rows.append([safe(short_name(cut.name)), f"{cut.unknown:,}", "<br>".join(changes) or "Nothing"])
    table(["Tokenizer", "Unknown tokens", "What encoding and then decoding changes"], rows)
    specials = [
        {
            "tokenizer": short_name(cut.name),
            "token": token.spelling.strip(),
            "id": token.token_id,
            "roles": ", ".join(roles),
        }
        for cut in cuts
        for token, roles in special_tokens(cut.encoding.vocabulary)
    ]
    st.dataframe(sorted(specials, key=lambda row: not row["roles"]), hide_index=True)


def _chips(tokens: Sequence[Token]) -> str:
    more = f" and {len(tokens) - _LISTED:,} more" if len(tokens) > _LISTED else ""
    return "".join(token_chip(token, with_id=True) for token in tokens[:_LISTED]) + more or "none"
