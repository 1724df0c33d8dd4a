"""Running several models one after another in the background, and choosing the prompts that they get."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import streamlit as st

from inspector.common.errors import InspectorError
from inspector.common.network import NeedsNetworkError
from inspector.common.wording import count
from inspector.storage.prompt_files import BUILT_IN, LARGEST_FILE, parse_prompts
from inspector.trace.batch import Survey
from inspector.trace.model_choice import ModelChoice
from inspector.trace.trace import PromptInput
from inspector.ui.jobs import Job
from inspector.ui.links import with_way_ahead
from inspector.ui.pickers import kept, kept_upload
from inspector.ui.text_elements import alert, note, reporting

if TYPE_CHECKING:
    from inspector.api.model import Model

Task = tuple[ModelChoice, Survey, Callable[["Model", Job], object]]


class SurveyRun:
    """One model's failure is noted on its survey, and the others still run."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.choices = [choice for choice, _, _ in tasks]
        self.surveys = [survey for _, survey, _ in tasks]
        self.job = Job(lambda job: _work(job, tasks))

    def show_problems(self) -> None:
        if self.job.problem:
            alert(self.job.problem)
        for survey in self.surveys:
            if survey.problem:
                alert(f"{survey.name}: {survey.problem}")
            elif survey.refused:
                index, cause = next(iter(survey.refused.items()))
                alert(f"{survey.name} skipped {count(len(survey.refused), 'prompt')}. Prompt {index + 1}: {cause}")


def start_run(key: str, tasks: Sequence[Task]) -> None:
    if earlier := st.session_state.get(key):
        earlier.job.cancel()
    st.session_state[key] = SurveyRun(tasks)


def prompt_set_input(key: str) -> list[PromptInput] | None:
    """The built-in set, or the visitor's file. None if that cannot be read."""
    file_box, column_box = st.columns([3, 1])
    with file_box:
        upload = kept_upload(f"{key}_file", "Your own prompts: TXT with one a line, CSV, JSON or JSONL", LARGEST_FILE)
    if not upload:
        note(f"Using the built-in set of {len(BUILT_IN)}: facts, lists, code, stories, few-shot and other languages.")
        return list(BUILT_IN)
    name, content = upload
    column = column_box.text_input("Column", placeholder="Found by name", **kept(f"{key}_column"))
    with reporting():
        prompts = parse_prompts(content, name, column)
        note(f"Using {count(len(prompts), 'prompt')} from {name}.")
        return prompts
    return None


def has_own_prompts(key: str) -> bool:
    """A link cannot carry an uploaded file."""
    return bool(st.session_state.get(f"{key}_file"))


def _work(job: Job, tasks: Sequence[Task]) -> None:
    for choice, survey, run in tasks:
        try:
            with job.model(choice) as model:
                run(model, job)
        except InspectorError as error:
            survey.problem = with_way_ahead(str(error)) if isinstance(error, NeedsNetworkError) else str(error)
