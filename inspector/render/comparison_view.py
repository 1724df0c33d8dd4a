"""Several models side by side: the sentence, the shares of each ending, and the table."""

from collections import Counter
from collections.abc import Sequence

from inspector.analysis.compare_models import Behaviour, Comparison, figure_rows
from inspector.analysis.readiness import Readiness
from inspector.analysis.setup_differences import SetupDifferences
from inspector.common.wording import count, percent, quote
from inspector.render.ending_styles import STYLES
from inspector.render.eos_chart import Named
from inspector.render.figures import Figure, chart_text
from inspector.render.safe_html import headline_html, note_html, reason_label, safe, table_html
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import BatchRequest
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason

_SCORE_LOOKS = {
    "stops at the end": Reason.STOP_TOKEN,
    "stops early": Reason.STOP_SEQUENCE,
    "goes on": Reason.MAX_TOKENS,
}
"""What a model would do in a finished answer, and the ending whose icon and colour it borrows."""

_Shares = tuple[str, Reason, list[float]]
"""A bar's name, its look, and each model's share."""


def comparison_headline(comparison: Comparison) -> str:
    if comparison.is_scored:
        detail = "Nothing is generated, so no brake applies: each model scores the same text. "
        detail += "Greener: EOS was closer." if comparison.is_single else "Brackets hold 95% intervals."
    else:
        detail = "" if comparison.is_single else "Brackets hold 95% intervals."
    if comparison.status is not Status.WHOLE:
        reason = Reason.UNRECORDED
    elif comparison.is_scored:
        would_stop = any(score.stops_at_end for model in comparison for score in model.scores.values())
        reason = Reason.STOP_TOKEN if would_stop else Reason.MAX_TOKENS
    else:
        reason = Reason.STOP_TOKEN if any(model.stopped for model in comparison) else Reason.MAX_TOKENS
    headline = headline_html(reason, comparison.summary, f"{prompt_source(comparison.request[0])}. {detail}")
    return headline + "".join(map(_differences_html, comparison.differences))


def _differences_html(setup: SetupDifferences) -> str:
    if not setup.differences:
        return note_html(setup.summary)
    rows = [list(map(safe, (it.sentence, it.original, it.other))) for it in setup.differences]
    return f'<p style="margin: 0.75rem 0 0"><strong>{safe(setup.summary)}</strong></p>' + table_html(
        ["What differs", setup.original, setup.other], rows
    )


def prompt_source(request: BatchRequest) -> str:
    if len(request.prompts) == 1:
        return f"Given {quote(prompt_text(request.prompts[0]), 120)}"
    return count(len(request.prompts), "prompt") + (f" from {request.source}" if request.source else "")


def named_traces(comparison: Comparison) -> list[Named]:
    """For a comparison on one prompt: each model's trace, finished or not."""
    return [(batch.request.label, trace) for batch in comparison.batches for trace in batch.traces.values()]


def set_table(ran: Sequence[Behaviour]) -> str:
    rows = [[reason_label(reason), *(it.endings[reason].as_share() for it in ran)] for reason in reasons_seen(ran)]
    rows += [[safe(label), *figures] for label, figures in figure_rows(ran).items()]
    return table_html(["", *(result.name for result in ran)], rows)


def shares_chart(ran: Sequence[Behaviour]) -> Figure:
    if ran[0].readiness:
        return _bar_chart(ran, _score_shares(ran), "Where each model would stop in the answers")
    shares = [(STYLES[reason].name, reason, [it.endings[reason].value for it in ran]) for reason in reasons_seen(ran)]
    return _bar_chart(ran, shares, "The share of each ending, for each model")


def _score_shares(ran: Sequence[Behaviour]) -> list[_Shares]:
    counts = [Counter(map(_score_name, model.scores.values())) for model in ran]
    shares = [(name, look, [it[name] / it.total() for it in counts]) for name, look in _SCORE_LOOKS.items()]
    return [it for it in shares if any(it[2])]


def _score_name(score: Readiness) -> str:
    return "stops early" if score.earlier else "stops at the end" if score.stops_at_end else "goes on"


def _bar_chart(ran: Sequence[Behaviour], shares: Sequence[_Shares], description: str) -> Figure:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{STYLES[reason].icon} {name}",
            "x": values,
            "y": list(range(len(ran))),
            "texttemplate": STYLES[reason].icon + " %{x:.0%}",
            "textfont": {"color": "white"},
            "marker": {"color": STYLES[reason].colour},
            "hoverinfo": "skip",
        }
        for name, reason, values in shares
    ]
    names = {"tickvals": bars[0]["y"], "ticktext": [chart_text(it.name) for it in ran], "autorange": "reversed"}
    layout = {"barmode": "stack", "xaxis": {"tickformat": ".0%", "range": [0, 1]}, "yaxis": names, "showlegend": True}
    return Figure(bars, layout, 80 + 36 * len(ran), description)


def outcome_cell(result: Behaviour, index: int) -> str:
    if (outcome := result.outcomes.get(index)) is None:
        return "skipped" if index in result.batch.refused else "not finished"
    if score := result.scores.get(index):
        name = _score_name(score)
        return f"{STYLES[_SCORE_LOOKS[name]].icon} {name}, EOS {percent(score.end_probability)}"
    style = STYLES[outcome.ending.reason]
    length = f"{'~' if outcome.ending.approximate else ''}{outcome.ending.tokens}"
    if outcome.turn.reasoning_tokens:
        length += f" ({outcome.turn.reasoning_tokens} reasoning)"
    flags = [name for name in ("loop", "empty") if getattr(outcome, name)]
    return ", ".join([f"{style.icon} {style.name}", length, *flags])


def reasons_seen(ran: Sequence[Behaviour]) -> list[Reason]:
    """None for finished answers, which all end where they were made to."""
    if ran[0].readiness:
        return []
    return [reason for reason in Reason if any(result.endings[reason].value for result in ran)]
