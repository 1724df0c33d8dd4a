"""The forecast: a sentence, the curve of answers still running, and the limits that follow from it."""

import streamlit as st

from inspector.analysis.forecast import SHARES, Forecast
from inspector.common.wording import one_line
from inspector.render.ending_styles import STYLES
from inspector.render.figures import Figure, Spec, chart_text, series_line, vertical_line
from inspector.render.safe_html import safe
from inspector.trace.patterns import STOPPED
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.stop_rule import Reason
from inspector.ui.batch_jobs import SurveyRun
from inspector.ui.components import show_figure
from inspector.ui.forecast import sampling
from inspector.ui.jobs import job_status
from inspector.ui.text_elements import headline, note, table
from inspector.ui.trace_card import trace_card

_REDRAW_SECONDS = 0.8


def results(run: SurveyRun, limit: int) -> None:
    if not run.job.finished:
        _live(run, limit)
        return
    run.show_problems()
    if forecasts := _picture(run, limit):
        _offers(run, forecasts)
        _samples(forecasts)


@st.fragment(run_every=_REDRAW_SECONDS)
def _live(run: SurveyRun, limit: int) -> None:
    job_status(run.job)
    _picture(run, limit)


def _picture(run: SurveyRun, limit: int) -> dict[str, Forecast]:
    every = {f"{survey.name}{' ' * n}": Forecast.of(survey) for n, survey in enumerate(run.surveys)}
    forecasts = {name: forecast for name, forecast in every.items() if forecast.endings}
    if not forecasts:
        return forecasts
    name, first = next(iter(forecasts.items()))
    headline(Reason.MAX_TOKENS, first.summary(limit), f"{name}. Brackets and bands hold 95% intervals.")
    lines = [line for index, pair in enumerate(forecasts.items()) for line in _lines(index, *pair)]
    layout = {
        "hovermode": "x",
        "xaxis": {
            "title": {"text": "tokens"},
            "range": [0, max(limit, *(len(it.curve) for it in forecasts.values())) * 1.02],
        },
        "yaxis": {"title": {"text": "answers still running"}, "tickformat": ".0%", "range": [0, 1.03]},
        "shapes": [vertical_line(limit, STYLES[Reason.MAX_TOKENS].colour)],
    }
    show_figure(Figure(lines, layout, 340, "The share of answers still running at each length"), "forecast")
    rows = [
        [
            safe(name),
            f"{sum(ending.reason in STOPPED for ending in forecast.endings):,} of {len(forecast.endings):,}",
            cut.as_share() if (cut := forecast.share_cut(limit)) else "unknown: past the cap",
            *(str(forecast.limit_for(share)) for share in SHARES),
        ]
        for name, forecast in forecasts.items()
    ]
    table(["", "Finished", f"Cut by {limit:,}", *(f"Limit for {share:.0%}" for share in SHARES)], rows)
    return forecasts


def _lines(index: int, name: str, forecast: Forecast) -> list[Spec]:
    line = series_line(index) | {"shape": "hv"}
    values, lows, highs = zip(*forecast.curve, strict=True)
    band = {"mode": "lines", "line": {"width": 0, "shape": "hv"}, "hoverinfo": "skip", "showlegend": False}
    tint = "rgba({}, {}, {}, 0.18)".format(*bytes.fromhex(line["color"][1:]))
    middle = {"mode": "lines", "line": line, "name": chart_text(name), "showlegend": True, "hoverinfo": "text"}
    return [
        band | {"y": highs},
        band | {"y": lows, "fill": "tonexty", "fillcolor": tint},
        middle | {"y": values, "hovertext": [point.as_share() for point in forecast.curve]},
    ]


def _offers(run: SurveyRun, forecasts: dict[str, Forecast]) -> None:
    limits = [forecast.limit_for(share) for forecast in forecasts.values() for share in SHARES]
    rows = [row for survey in run.surveys for row in survey.rows.values()]
    cap = max(row.start.brakes.max_tokens for row in rows)
    with st.container(horizontal=True):
        if not all(row.done for row in rows):
            st.button("Finish the samples", on_click=sampling.grow, args=(run,))
        if cap < MOST_TOKENS and any(it.needs == "longer samples" for it in limits):
            longer = min(2 * cap, MOST_TOKENS)
            st.button(f"Sample longer, to {longer:,} tokens", on_click=sampling.grow, args=(run, None, longer))
        if wanted := [it.samples_needed for it in limits if it.needs == "more samples"]:
            more = min(wanted)
            st.button(
                f"Sample more, to {more:,}",
                on_click=sampling.grow,
                args=(run, more),
                disabled=more > sampling.most_samples(),
            )


def _samples(forecasts: dict[str, Forecast]) -> None:
    rows = [(name, row) for name, it in forecasts.items() if it.survey for row in it.survey.rows.values() if row.steps]
    note("Choose a sample to see its trace.")
    grid = [
        {
            "series": name,
            "ending": f"{STYLES[row.ending.reason].icon} {STYLES[row.ending.reason].name}",
            "tokens": row.ending.tokens,
            "text": one_line(row.ending.text[:200]),
        }
        for name, row in rows
    ]
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key="fc_grid")
    for index, _ in event.selection.cells:
        if index < len(rows):
            trace_card(f"Sample {index + 1}", rows[index][1].trace(), "sample")
