"""Fine-tuning twice while the visitor watches: with EOS in the loss, and without."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import streamlit as st

from inspector.common.progress import Progress
from inspector.render.figures import Figure, series_line
from inspector.tutorial.small_models import DISTILLED
from inspector.ui.components import show_figure
from inspector.ui.jobs import Job, job_status, outcome, start_job
from inspector.ui.resources import QUEUE, import_libraries, local_name
from inspector.ui.text_elements import note
from inspector.ui.trace_card import trace_card

if TYPE_CHECKING:
    from inspector.tutorial.eos_lesson import Lesson

_NAMES = {True: "EOS in the loss", False: "EOS masked as padding"}


def lesson() -> None:
    note("Trains a private copy of distilgpt2 to repeat a word, twice, for 12 steps. About half a minute on two cores.")
    job: Job | None = st.session_state.get("lesson_job")
    st.button("Fine-tune twice", on_click=_start, disabled=bool(job and not job.finished))
    if job and not job.finished:
        _live(job)
    elif job:
        outcome(job)
        _curves(job)
        for eos_in_loss, trace in job.result.traces.items() if job.result else ():
            trace_card(_NAMES[eos_in_loss], trace, f"lesson_{eos_in_loss}")


@st.fragment(run_every=1)
def _live(job: Job) -> None:
    job_status(job)
    _curves(job)


def lesson_chart(lesson: "Lesson") -> Figure:
    curves = enumerate(lesson.curves.items())
    lines = [{"y": list(curve), "name": _NAMES[kind], "line": series_line(index)} for index, (kind, curve) in curves]
    probability = {"title": {"text": "EOS after an answer"}, "tickformat": ".0%", "range": [-0.05, 1.05]}
    layout = {"xaxis": {"title": {"text": "training step"}}, "yaxis": probability, "showlegend": True}
    return Figure(lines, layout, 260, "EOS probability after an answer as each model trains")


def run_lesson(progress: Progress, on_start: Callable[["Lesson"], None] = lambda lesson: None) -> "Lesson":
    local_name(DISTILLED)
    import_libraries()
    from inspector.tutorial.eos_lesson import Lesson

    on_start(lesson := Lesson())
    with QUEUE.turn(progress):
        lesson.run(progress)
    return lesson


def _curves(job: Job) -> None:
    if job.result:
        show_figure(lesson_chart(job.result), "lesson")


def _start() -> None:
    start_job("lesson_job", _work)


def _work(job: Job) -> None:
    run_lesson(job.report, lambda lesson: setattr(job, "result", lesson))
