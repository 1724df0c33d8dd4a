"""Several models side by side: the sentence, the shares of each ending, and the table."""

from collections.abc import Sequence

from inspector.analysis.compare_models import Behaviour, figures, summary
from inspector.analysis.readiness import readiness
from inspector.common.wording import listed
from inspector.render.ending_styles import STYLES
from inspector.render.eos_chart import Named
from inspector.render.figures import Figure, chart_text
from inspector.render.safe_html import headline_html, reason_label, safe, table_html
from inspector.trace.patterns import STOPPED
from inspector.trace.stop_rule import Reason


def generated_headline(named: Sequence[Named]) -> str:
    stopped = [name for name, trace in named if trace.ending.reason in STOPPED]
    others = [name for name, trace in named if trace.ending.reason not in STOPPED]
    sentence = f"{listed(stopped)} stopped before any limit; {listed(others)} did not."
    if not (stopped and others):
        sentence = "Every output stopped before any limit." if stopped else "No output stopped before its limit."
    unrecorded = any(trace.ending.reason is Reason.UNRECORDED for _, trace in named)
    return headline_html(named[0][1].ending.reason, sentence, "Some need another run for these brakes." * unrecorded)


def scored_headline(named: Sequence[Named]) -> str:
    ready = [name for name, trace in named if readiness(trace).end_rank == 1]
    sentence = f"{listed(ready) if ready else 'No model'} would stop at the end of this answer."
    detail = "Nothing is generated: each model scores the same text. Greener: EOS was closer."
    return headline_html(Reason.STOP_TOKEN, sentence, detail)


def set_headline(ran: Sequence[Behaviour]) -> str:
    caveat = "Brackets hold 95% intervals."
    if any(len(it.outcomes) + len(it.survey.refused) < len(it.survey.prompts) for it in ran):
        caveat += " Not every prompt has finished, and short answers finish first."
    if Reason.UNRECORDED in _reasons(ran):
        caveat += " Some rows need another run for these brakes."
    return headline_html(
        Reason.STOP_TOKEN if any(it.stopped for it in ran) else Reason.MAX_TOKENS, summary(ran), caveat
    )


def set_table(ran: Sequence[Behaviour]) -> str:
    rows = [[reason_label(reason), *(it.endings[reason].as_share() for it in ran)] for reason in _reasons(ran)]
    rows += [[safe(label), *(figures(result)[label] for result in ran)] for label in figures(ran[0])]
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
        return "skipped" if index in result.survey.refused else "not finished"
    style = STYLES[outcome.ending.reason]
    return (
        f"{style.icon} {style.name}, {'~' * outcome.ending.approximate}{outcome.ending.tokens}"
        + ", loop" * outcome.loop
        + ", empty" * outcome.empty
    )


def _reasons(ran: Sequence[Behaviour]) -> list[Reason]:
    return [reason for reason in Reason if any(result.endings[reason].value for result in ran)]
