"""The parts of the Check model page."""

from typing import TYPE_CHECKING

import streamlit as st

from inspector.render.safe_html import safe
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import INSTRUCT
from inspector.ui import links
from inspector.ui.finding_cards import finding_cards, outcome_headline
from inspector.ui.jobs import Job, start_job
from inspector.ui.pickers import DOWNLOAD, offered
from inspector.ui.resources import local_name, model_pool
from inspector.ui.text_elements import note, table

if TYPE_CHECKING:
    from inspector.analysis.check_model import ModelCheck

JOB = "check_job"
_MARKS = {True: "<strong>✓ yes</strong>", False: "no", None: '<span title="The file is missing">–</span>'}
_STOPS = {True: "✓ stops", False: "<strong>✗ runs on</strong>", None: "unknown"}


def link() -> links.Link:
    return links.Link("check_", {"model": links.model(offered(INSTRUCT)[0]), "weights": links.Setting(False, bool)})


def start(name: str, weights: bool) -> None:
    def work(job: Job) -> None:
        own_name = local_name(name)
        model_pool()
        from inspector.analysis.check_model import check_files
        from inspector.analysis.check_weights import with_weights

        job.result = files = check_files(own_name, progress=job.report)
        if weights:
            with job.model(ModelChoice(own_name)) as model:
                job.result = with_weights(files, model.score)

    start_job(JOB, work)


def report(check: "ModelCheck") -> None:
    outcome_headline(check.findings, check.summary, check.name)
    if check.candidates:
        rows = [
            [
                f'<span class="si-mono">{safe(it.spelling or "unknown")}</span>',
                str(it.token_id),
                *(_MARKS[mark] for mark in it.named_by.values()),
            ]
            for it in check.candidates
        ]
        table(["Candidate stop token", "id", *check.candidates[0].named_by], rows)
    outcomes = ["At the end of its turn, the model", *(_STOPS[stops] for stops in check.engines.values())]
    table(["Engine", *check.engines], [outcomes], [False in check.engines.values()])
    finding_cards(check.findings)
    if check.generation_config and check.diff:
        st.subheader("The corrected generation_config.json", anchor=False)
        st.code(check.diff, "diff")
        st.download_button("Download it", check.generation_config, "generation_config.json", **DOWNLOAD)
        note("Your files are not changed.")
