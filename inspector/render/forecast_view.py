"""A forecast: the sentence, the curve of answers still running, and the limits that follow from it."""

from inspector.analysis.answer_lengths import AnswerLengths
from inspector.analysis.forecast import Forecast
from inspector.analysis.length_curve import SHARES
from inspector.render.comparison_view import prompt_source
from inspector.render.ending_styles import STYLES
from inspector.render.figures import Figure, Spec, chart_text, series_line, vertical_line
from inspector.render.limits_view import limits_html
from inspector.render.safe_html import headline_html, note_html, safe
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason


def forecast_headline(forecast: Forecast) -> str:
    name = f"{forecast.request[0].label}. " if len(forecast.batches) == 1 else ""
    reason = Reason.MAX_TOKENS if forecast.status is Status.WHOLE else Reason.UNRECORDED
    return headline_html(
        reason, forecast.summary, f"{name}{prompt_source(forecast.request[0])}. Brackets and bands hold 95% intervals."
    )


def length_chart(forecast: Forecast, with_unfinished: bool = False) -> Figure | None:
    """`with_unfinished` is for a run that is still going, whose curves move as samples arrive."""
    drawn = [
        (index, request.label + ("" if lengths.is_complete else " (so far)"), lengths)
        for index, (request, lengths) in enumerate(zip(forecast.request, forecast.series, strict=True))
        if lengths.endings and (lengths.is_complete or with_unfinished)
    ]
    if not drawn:
        return None
    longest = max(forecast.limit, *(len(lengths.curve) for _, _, lengths in drawn))
    layout = {
        "hovermode": "x",
        "xaxis": {"title": {"text": "tokens"}, "range": [0, longest * 1.02]},
        "yaxis": {"title": {"text": "answers still running"}, "tickformat": ".0%", "range": [0, 1.03]},
        "shapes": [vertical_line(forecast.limit, STYLES[Reason.MAX_TOKENS].colour)],
    }
    lines = [line for series in drawn for line in _lines(*series)]
    return Figure(lines, layout, 340, "The share of answers still running at each length")


def limits_table(forecast: Forecast) -> str:
    series = [
        (it.label, lengths)
        for it, lengths in zip(forecast.request, forecast.series, strict=True)
        if lengths.is_complete
    ]
    if not series:
        return ""
    columns = ["", "Finished"]
    rows = [[safe(label), f"{lengths.finished:,} of {len(lengths.endings):,}"] for label, lengths in series]
    cuts = [lengths.share_cut(forecast.limit) for _, lengths in series]
    if any(cuts):
        columns.append(f"Cut by {forecast.limit:,}")
        for row, cut in zip(rows, cuts, strict=True):
            row.append(cut.as_share() if cut else "unknown: longer than any sample")
    table = limits_html(columns, rows, [[lengths.limit_for(share) for share in SHARES] for _, lengths in series])
    return (
        table if any(cuts) else table + note_html(f"To tell what {forecast.limit:,} cuts, sample at least that long.")
    )


def _lines(index: int, name: str, lengths: AnswerLengths) -> list[Spec]:
    line = series_line(index) | {"shape": "hv"}
    values, lows, highs = zip(*lengths.curve, strict=True)
    band = {"mode": "lines", "line": {"width": 0, "shape": "hv"}, "hoverinfo": "skip", "showlegend": False}
    tint = "rgba({}, {}, {}, 0.18)".format(*bytes.fromhex(line["color"][1:]))
    middle = {"mode": "lines", "line": line, "name": chart_text(name), "showlegend": True, "hoverinfo": "text"}
    return [
        band | {"y": highs},
        band | {"y": lows, "fill": "tonexty", "fillcolor": tint},
        middle | {"y": values, "hovertext": [point.as_share() for point in lengths.curve]},
    ]
