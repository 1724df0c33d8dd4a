"""What scenes are made of."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from inspector.common.wording import escape
from inspector.render.ribbon_cells import trace_cells
from inspector.render.safe_html import safe
from inspector.storage.prompt_files import prompt_text
from inspector.trace.settings import Brakes
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict
from inspector.tutorial.tour_runs import Need, Run
from inspector.ui import links
from inspector.ui.components import ribbon
from inspector.ui.inspect import form
from inspector.ui.text_elements import headline, note
from inspector.ui.tour.shared_runs import made

_SHOWN_PAST_THE_END = 12


class FullPage(NamedTuple):
    """Where a scene can be explored further."""

    page: str
    title: str
    settings: dict[str, Any]


class Scene(NamedTuple):
    title: str
    needs: tuple[Need, ...]
    play: Callable[[], FullPage]
    """Draws the scene's one control, its caption and its picture."""


def braked(run: Run, **brakes: Any) -> Trace:
    """The run under these brakes, and otherwise its model's own stop tokens."""
    recorded: Trace = made[run]
    trace = recorded.with_brakes(replace(Brakes(max_tokens=run.tokens), **brakes))
    return replace(trace, steps=trace.steps[: trace.ending.tokens + _SHOWN_PAST_THE_END])


def caption(*sentences: str) -> None:
    st.html(f'<p class="si-caption">{safe(" ".join(sentences))}</p>')


def show(trace: Trace, key: str = "tour") -> None:
    with st.container(gap="xxsmall"):
        note(f"{trace.model.choice.label}, given “{escape(prompt_text(trace.request.prompt))}”")
        generated_tokens(trace, key)
        headline(trace.ending.reason, verdict(trace))


def generated_tokens(trace: Trace, key: str = "tour") -> None:
    ribbon(trace_cells(trace), f"ribbon_{key}", label="Generated tokens")
    unsent = " Grey tokens were never sent: they are what would have come next."
    note("Greener: EOS was closer." + (unsent if len(trace.steps) > trace.ending.tokens else ""))


def in_inspect(trace: Trace) -> FullPage:
    fields = form.fields_of(trace.request.changed(overrun=form.OVERRUN))
    return FullPage("inspect", "Inspect", form.link().parameters(fields | {links.RUN: 1}))
