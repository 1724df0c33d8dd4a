"""The Forecast page's result: started by Run, opened by a link, or grown by more or longer samples."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from inspector.analysis.forecast import Forecast
from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.trace.batch import BatchRecording
from inspector.ui import links
from inspector.ui.batch_jobs import BatchRun
from inspector.ui.forecast import form
from inspector.ui.forecast.controls import PROMPT_SET_KEY
from inspector.ui.prompt_set_input import PromptSet, forget_prompt_set
from inspector.ui.result_links import open_linked, publish_result

_RUN = "fc_run"


def follow_link() -> None:
    link = form.link()
    if (given := link.follow()) is None:
        return
    forget_prompt_set(PROMPT_SET_KEY)
    if linked := open_linked(link, given, Forecast, form.fields_of, lambda it: not moved(it, PromptSet())):
        _replace(BatchRun.opened(linked))
    elif links.RUN in given:
        with network(allowed=False):
            start(PromptSet())


def start(prompt_set: PromptSet) -> None:
    if not (requests := form.requests_of(form.link().fields(), prompt_set)):
        raise InspectorError("Choose at least one model and one temperature.")
    _run([BatchRecording(request) for request in requests])


def grow(forecast: Forecast, samples: int | None = None, max_tokens: int | None = None) -> None:
    """Keep every sample so far, and add more of them or let the cut ones run longer."""
    recordings = []
    for batch in forecast.batches:
        settings = batch.request.settings.changed(max_tokens=max_tokens)
        request = replace(batch.request, settings=settings, samples=samples or batch.request.samples)
        recordings.append(BatchRecording(request, earlier=batch.traces))
    form.link().fill({name: value for name, value in (("samples", samples), ("cap", max_tokens)) if value})
    _run(recordings)


def current_run() -> BatchRun[Forecast] | None:
    run: BatchRun[Forecast] | None = st.session_state.get(_RUN)
    return run


def moved(forecast: Forecast, prompt_set: PromptSet) -> list[str]:
    try:
        return form.moved(form.link().fields(), prompt_set, forecast.request)
    except InspectorError:
        return ["settings that are not valid"]


def publish(run: BatchRun[Forecast] | None) -> None:
    link = form.link()
    if run is None or not (run.is_running or any(batch.traces for batch in run.current().result.batches)):
        link.publish()
        return
    linkable, view = run.current(), {"limit": st.session_state.fc_limit}
    fields = link.defaults() | form.fields_of(linkable.result) | view
    can_be_made = not form.moved(fields, PromptSet(), linkable.result.request)
    if run.is_running:
        link.publish(fields | {links.RUN: 1 if can_be_made else None})
    else:
        publish_result(link, linkable, fields if can_be_made else None, view)


def _run(recordings: Sequence[BatchRecording]) -> None:
    _replace(BatchRun(Forecast, recordings))


def _replace(run: BatchRun[Forecast]) -> None:
    if earlier := current_run():
        earlier.cancel()
    st.session_state[_RUN] = run
