"""Several models side by side: the sentence, the shares of each ending, and the table."""

from collections.abc import Sequence

from inspector.analysis.compare_models import Behaviour, Comparison, figure_rows
from inspector.analysis.setup_differences import SetupDifferences
from inspector.common.wording import count, quote
from inspector.render.ending_styles import STYLES
from inspector.render.eos_chart import Named
from inspector.render.figures import Figure, chart_text
from inspector.render.safe_html import headline_html, note_html, reason_label, safe, table_html
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import BatchRequest
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason


def comparison_headline(comparison: Comparison) -> str:
    if comparison.is_scored:
        detail = "Nothing is generated, so no brake applies: each model scores the same text. Greener: EOS was closer."
    else:
        detail = "" if comparison.is_single else "Brackets hold 95% intervals."
    if comparison.status is not Status.WHOLE:
        reason = Reason.UNRECORDED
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
    rows = [[reason_label(reason), *(it.endings[reason].as_share() for it in ran)] for reason in _reasons(ran)]
    rows += [[safe(label), *figures] for label, figures in figure_rows(ran).items()]
    return table_html(["", *(result.name for result in ran)], rows)


def shares_chart(ran: Sequence[Behaviour]) -> Figure:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{STYLES[reason].icon} {STYLES[reason].name}",
            "x": [result.endings[reason].value for result in ran],
            "y": list(range(len(ran))),
            "texttemplate": STYLES[reason].icon + " %{x:.0%}",
            "textfont": {"color": "white"},
            "marker": {"color": STYLES[reason].colour},
            "hoverinfo": "skip",
        }
        for reason in _reasons(ran)
    ]
    names = {"tickvals": bars[0]["y"], "ticktext": [chart_text(it.name) for it in ran], "autorange": "reversed"}
    layout = {"barmode": "stack", "xaxis": {"tickformat": ".0%", "range": [0, 1]}, "yaxis": names, "showlegend": True}
    return Figure(bars, layout, 80 + 36 * len(ran), "The share of each ending, for each model")


def outcome_cell(result: Behaviour, index: int) -> str:
    if (outcome := result.outcomes.get(index)) is None:
        return "skipped" if index in result.batch.refused else "not finished"
    style = STYLES[outcome.ending.reason]
    length = f"{'~' if outcome.ending.approximate else ''}{outcome.ending.tokens}"
    if outcome.turn.reasoning_tokens:
        length += f" ({outcome.turn.reasoning_tokens} reasoning)"
    flags = [name for name in ("loop", "empty") if getattr(outcome, name)]
    return ", ".join([f"{style.icon} {style.name}", length, *flags])


def _reasons(ran: Sequence[Behaviour]) -> list[Reason]:
    return [reason for reason in Reason if any(result.endings[reason].value for result in ran)]
