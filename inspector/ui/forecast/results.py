"""The forecast on its page: the picture, the offers to sample further, and each sample's trace."""

from dataclasses import replace

import streamlit as st

from inspector.analysis.forecast import Forecast
from inspector.analysis.length_curve import SHARES, Limit
from inspector.common.wording import one_line
from inspector.render.ending_styles import STYLES
from inspector.render.forecast_view import forecast_headline, length_chart, limits_table
from inspector.trace.result import Status
from inspector.trace.settings import MOST_TOKENS
from inspector.ui.batch_jobs import BatchRun
from inspector.ui.components import show_figure
from inspector.ui.forecast import form, runs
from inspector.ui.jobs import Job, job_status
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import note
from inspector.ui.trace_card import trace_card

_REDRAW_SECONDS = 0.8


@st.fragment(run_every=_REDRAW_SECONDS)
def live(run: BatchRun[Forecast], job: Job, limit: int) -> None:
    job_status(job)
    if chart := length_chart(replace(run.current().result, limit=limit), with_unfinished=True):
        show_figure(chart, "forecast")


def finished(run: BatchRun[Forecast], limit: int) -> None:
    forecast = replace(run.current().result, limit=limit)
    if not any(batch.traces for batch in forecast.batches):
        return
    st.html(forecast_headline(forecast))
    if chart := length_chart(forecast):
        show_figure(chart, "forecast")
        st.html(limits_table(forecast))
    _offers(forecast)
    _samples(forecast)
    save_and_export(run.current(), forecast)


def _offers(forecast: Forecast) -> None:
    needs = {lengths.limit_for(share).needs for lengths in forecast.series for share in SHARES}
    sampled = [batch.row_count for batch in forecast.batches if not batch.request.settings.sampling.greedy]
    wanted = [n for share in SHARES if (n := Limit(share).samples_needed) > min(sampled, default=n)]
    cap = forecast.request[0].settings.brakes.max_tokens
    with st.container(horizontal=True):
        if forecast.status is not Status.WHOLE:
            st.button("Finish the samples", on_click=runs.grow, args=(forecast,))
        if cap < MOST_TOKENS and "longer samples" in needs:
            longer = min(2 * cap, MOST_TOKENS)
            st.button(f"Sample longer, to {longer:,} tokens", on_click=runs.grow, args=(forecast, None, longer))
        if wanted and needs & {None, "more samples", "longer samples"}:
            more = min(wanted)
            is_allowed = more <= form.most_samples()
            st.button(f"Sample more, to {more:,}", on_click=runs.grow, args=(forecast, more), disabled=not is_allowed)


def _samples(forecast: Forecast) -> None:
    rows = [(batch.request.label, trace) for batch in forecast.batches for trace in batch.traces.values()]
    note("Choose a sample to see its trace.")
    grid = [
        {
            "series": name,
            "ending": f"{STYLES[trace.ending.reason].icon} {STYLES[trace.ending.reason].name}",
            "tokens": trace.ending.tokens,
            "text": one_line(trace.ending.text[:200]),
        }
        for name, trace in rows
    ]
    event = st.dataframe(grid, on_select="rerun", selection_mode="single-cell", hide_index=True, key="fc_grid")
    for index, _ in event.selection.cells:
        if index < len(rows):
            trace_card(f"Sample {index + 1}", rows[index][1], "sample")
