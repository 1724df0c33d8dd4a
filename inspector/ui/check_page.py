"""The parts of the Check model page."""

import streamlit as st

from inspector.analysis.check_model import CheckRequest, ModelCheck
from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.hosting import sharing
from inspector.render.check_view import check_headline, check_tables
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import BASE, FLAN, INSTRUCT
from inspector.ui import links
from inspector.ui.examples import Example, example_cards
from inspector.ui.finding_cards import finding_cards
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.links import Fields
from inspector.ui.pickers import DOWNLOAD, offered
from inspector.ui.resources import import_libraries, shared_model
from inspector.ui.result_links import Linkable, open_linked, publish_result
from inspector.ui.save_panel import save_and_export
from inspector.ui.text_elements import alert, moved_notice, note

_JOB = "check_job"
EXAMPLES = (
    Example(
        "A chat model", "Is the token that its template ends a turn with one of its stop tokens?", {"model": INSTRUCT}
    ),
    Example("A base model", "It has no chat template. See what there is to stop it.", {"model": BASE}),
    Example("An encoder-decoder", "Another family, with other special tokens.", {"model": FLAN}),
)


def link() -> links.Link:
    return links.Link("check_", {"model": links.model(offered(INSTRUCT)[0]), "weights": links.Setting(False, bool)})


def follow_link() -> None:
    if (given := link().follow()) is None:
        return
    if linked := open_linked(link(), given, ModelCheck, _fields_of, lambda check: not _moved(check)):
        start_job(_JOB, lambda job: setattr(job, "result", linked)).wait(1)
    elif links.RUN in given:
        with network(allowed=False):
            start()


def start() -> None:
    fields = link().fields()

    def work(job: Job) -> None:
        request = CheckRequest(model=sharing.permitted(ModelChoice.parse(fields["model"])), weights=fields["weights"])
        import_libraries()
        from inspector.api.check import run_check

        job.result = Linkable(run_check(request, shared_model, job.report))

    start_job(_JOB, work)


def welcome() -> None:
    st.write(
        "Press **Check** to set its config, tokenizer and chat template against each other. You see which stop tokens "
        "each one names, where they disagree, and a corrected `generation_config.json` if that is the cure. "
        "No weights are needed."
    )
    example_cards(EXAMPLES, link(), start)


def has_started() -> bool:
    return _JOB in st.session_state


def results() -> None:
    job: Job = st.session_state[_JOB]
    if (linkable := outcome(job)) is None:
        if job.needs_network:
            note("Press Check to download its config and tokenizer.")
        link().publish(link().fields() | {links.RUN: None if job.finished else 1})
        return
    check: ModelCheck = linkable.result
    if check.problem:
        alert(check.problem)
    moved_notice(_moved(check), "Press Check to apply them.")
    _report(check)
    save_and_export(linkable, check)
    can_be_made = not check.request.ignore and not check.request.model.revision
    publish_result(link(), linkable, _fields_of(check) if can_be_made else None, {})


def _fields_of(check: ModelCheck) -> Fields:
    return {"model": check.request.model.typed, "weights": check.request.weights}


def _moved(check: ModelCheck) -> list[str]:
    fields = link().fields() | {"model": _as_stored(st.session_state.check_model or "")}
    return [name for name, value in _fields_of(check).items() if fields[name] != value]


def _as_stored(typed: str) -> str:
    """A server's address is stored with its /v1."""
    try:
        return ModelChoice.parse(typed).typed
    except InspectorError:
        return typed


def _report(check: ModelCheck) -> None:
    for part in (check_headline(check), *check_tables(check)):
        st.html(part)
    finding_cards(check.findings)
    if check.generation_config and check.diff:
        st.subheader("The corrected generation_config.json", anchor=False)
        st.code(check.diff, "diff")
        st.download_button("Download it", check.generation_config, "generation_config.json", **DOWNLOAD)
        note("Your files are not changed.")
