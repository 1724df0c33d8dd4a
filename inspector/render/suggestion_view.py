"""Suggested settings as HTML: the sentence, each cut on a real answer, and the figures."""

from inspector.analysis.suggest.suggested_settings import SuggestedSettings, Suggestion
from inspector.render.safe_html import headline_html, note_html, safe, table_html, text_html
from inspector.trace.stop_rule import Reason

COLUMNS = ("", "Stop at", "max_tokens", "Tokens saved", "Saved per answer", "Damaged", "Intact")
TABLE_NOTE = "Figures are of the held-out answers. Brackets hold 95% intervals."

_SAFE, _HARMFUL = "0 158 115", "213 94 0"
_CARDS = "display:grid;grid-template-columns:repeat(auto-fit,minmax(19rem,1fr));gap:1rem;margin:.6rem 0"


def labelled(result: SuggestedSettings) -> list[tuple[str, Suggestion]]:
    suggestions = [("Alternative" if number else "Best", it) for number, it in enumerate(result.suggestions)]
    return [*suggestions, *(("Obvious guess", it) for it in result.guesses)]


def figure_cells(result: SuggestedSettings) -> list[list[str]]:
    return [
        [
            label,
            it.name,
            f"{it.max_tokens:,}",
            f"{'about ' if result.request.log else ''}{it.share_saved:.0%}",
            it.saved_per_answer.as_number(),
            f"{it.damaged:,} of {it.answers:,}: {it.share_damaged.as_share()}",
            f"{it.intact:,} of {it.answers:,}",
        ]
        for label, it in labelled(result)
    ]


def contrast(result: SuggestedSettings) -> list[tuple[str, Suggestion]]:
    """The best suggestion, and beside it the guess that does the most damage."""
    worst = sorted((it for it in result.guesses if it.damaged), key=lambda it: -it.damaged)[:1]
    return [
        (label, it) for label, it in (*labelled(result)[:1], *(("Obvious guess", it) for it in worst)) if it.example
    ]


def suggestion_overview(result: SuggestedSettings) -> str:
    parts = [headline_html(_reason(result), result.summary, result.basis), _cards(contrast(result))]
    if result.suggestions:
        rows = [list(map(safe, row)) for row in figure_cells(result)]
        parts += [
            table_html(list(COLUMNS), rows, [bool(it.damaged) for _, it in labelled(result)]),
            note_html(TABLE_NOTE),
        ]
    return "".join([*parts, *map(note_html, result.notes)])


def other_cuts(result: SuggestedSettings) -> str:
    shown = contrast(result)
    return _cards([pair for pair in labelled(result) if pair not in shown])


def settings_html(suggestion: Suggestion) -> str:
    return "".join(
        f"<h3>{safe(target)}</h3>{text_html(snippet.code)}{note_html(' '.join(snippet.caveats))}"
        for target, snippet in suggestion.settings.items()
    )


def _reason(result: SuggestedSettings) -> Reason:
    if not result.suggestions:
        return Reason.UNRECORDED
    best = result.suggestions[0]
    if best.damaged:
        return Reason.MAX_TOKENS
    return Reason.STOP_SEQUENCE if best.stop else Reason.STOP_TOKEN


def _cards(pairs: list[tuple[str, Suggestion]]) -> str:
    cards = "".join(_card(label, it) for label, it in pairs)
    return f'<div style="{_CARDS}">{cards}</div>' if cards else ""


def _card(label: str, suggestion: Suggestion) -> str:
    if not (example := suggestion.example):
        return ""
    colour = _HARMFUL if example.is_damaged else _SAFE
    effect = f"damages {suggestion.damaged:,} of {suggestion.answers:,}" if suggestion.damaged else "damages none"
    text = (
        f'<span style="opacity:.7">{safe(example.prompt)}</span>'
        f'<span style="background:rgb({colour} / .25)">{safe(example.kept)}</span>'
        f'<b style="color:rgb({colour})" title="The cut">✂</b><del style="opacity:.55">{safe(example.removed)}</del>'
    )
    return (
        f'<div style="min-width:0;border-left:4px solid rgb({colour});padding-left:.7rem">'
        f"<strong>{label}: {safe(suggestion.name)} {effect}</strong>"
        f'<div class="si-text" tabindex="0" style="max-height:14rem">{text}</div>'
        f"{note_html(f'{example.place}. The caller gets the highlighted text, and not the struck text.')}</div>"
    )
