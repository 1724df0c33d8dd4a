"""The Training data page's audit: opened by a link, or started again whenever the controls change."""

from dataclasses import replace

import streamlit as st

from inspector.analysis.audit.audit_report import Audit
from inspector.common.network import network_allowed
from inspector.storage.dataset_files import DataFile
from inspector.tutorial.example_dataset import EXAMPLE_FILE
from inspector.ui import links
from inspector.ui.jobs import Job, start_job
from inspector.ui.resources import vocabulary
from inspector.ui.result_links import Linkable, open_linked, publish_result
from inspector.ui.training import form
from inspector.ui.training.controls import UPLOAD_KEY

_OPENED = "audit_opened"


def follow_link() -> None:
    link = form.link()
    if (given := link.follow()) is not None:
        st.session_state.pop(UPLOAD_KEY, None)
        st.session_state[_OPENED] = None
        st.session_state[_OPENED] = open_linked(link, given, Audit, form.fields_of, lambda audit: False)


def opened(upload: DataFile | None) -> Linkable[Audit] | None:
    """An audit from a link stays until a file is given, because it holds no rows to audit again."""
    if upload:
        st.session_state[_OPENED] = None
    linkable: Linkable[Audit] | None = st.session_state.get(_OPENED)
    return linkable


def close_opened() -> None:
    st.session_state[_OPENED] = None


def moved(audit: Audit) -> list[str]:
    fields = form.link().fields()
    return [name for name, value in form.fields_of(audit).items() if fields[name] != value]


def current_job(file: DataFile) -> Job:
    request = form.request_of(form.link().fields(), file.name)
    if file is EXAMPLE_FILE:
        request = replace(request, encoding=None)  # the box is for uploads

    def work(job: Job) -> None:
        tokenizer = vocabulary(request.tokenizer)
        from inspector.api.audit import run_audit

        job.result = Linkable(run_audit(request, file, tokenizer, job.report))

    with links.fetching(request.tokenizer):
        if st.session_state.get("audit_inputs") != (inputs := (file, request, network_allowed())):
            st.session_state.audit_inputs = inputs
            start_job("audit_job", work).wait(0.3)
    job: Job = st.session_state.audit_job
    return job


def publish(linkable: Linkable[Audit] | None, file: DataFile | None) -> None:
    """The example is audited on arrival, so its settings are all that its link needs."""
    if linkable is None or (file is EXAMPLE_FILE and not linkable.is_saved):
        form.link().publish()
    else:
        publish_result(form.link(), linkable, None, {})
