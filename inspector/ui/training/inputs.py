"""The Training data page's inputs, and starting an audit whenever they change."""

from typing import Any

import streamlit as st

from inspector.analysis.audit.trainer_presets import LONGEST_EXAMPLE, PRESET_NAMES, PRESETS
from inspector.common.network import network_allowed
from inspector.storage.dataset_files import DataFile
from inspector.tutorial.example_dataset import EXAMPLE_FILE
from inspector.tutorial.small_models import INSTRUCT
from inspector.ui import links
from inspector.ui.jobs import Job, start_job
from inspector.ui.pickers import kept, kept_upload, model_picker, offered
from inspector.ui.resources import vocabulary
from inspector.ui.text_elements import note

_PARTS = ("text", "messages", "prompt", "completion")
_SWITCHES = {
    "append_eos": "Append EOS to plain text",
    "mask_prompt": "Mask the prompt by position",
    "mask_pad_id": "Mask every token with the pad id",
    "assistant_only": "Learn from the assistant only",
}


def link() -> links.Link:
    settings = {
        "tokenizer": links.model(offered(INSTRUCT)[0]),
        "length": links.within(64, 2, LONGEST_EXAMPLE),
        "preset": links.one_of(PRESETS),
    }
    settings |= {name: links.Setting(getattr(PRESETS["trl"], name), bool) for name in _SWITCHES}
    return links.Link("audit_", settings | dict.fromkeys(_PARTS, links.Setting("")))


def settings() -> dict[str, Any]:
    state = st.session_state
    model_picker("audit_tokenizer", "Tokenizer")
    chosen = {
        "tokenizer": state.audit_tokenizer or "",
        "max_length": st.number_input("Maximum length", 2, LONGEST_EXAMPLE, step=32, **kept("audit_length")),
        "preset": st.radio(
            "Trainer", list(PRESETS), format_func=PRESET_NAMES.get, on_change=_follow_preset, **kept("audit_preset")
        ),
    }
    chosen |= {name: st.toggle(label, **kept(f"audit_{name}")) for name, label in _SWITCHES.items()}
    with st.expander("Choose the columns"):
        st.caption("Fill in text, or messages, or prompt and completion. Left empty, they are found by name.")
        columns = {part: st.text_input(part, **kept(f"audit_{part}")) for part in _PARTS}
    return chosen | {"columns": {part: name for part, name in columns.items() if name.strip()}}


def data_file() -> DataFile:
    if upload := kept_upload("audit_file", "A fine-tuning file: JSONL, JSON, CSV or Parquet"):
        return DataFile(*upload)
    note("Showing a small example with the usual faults in it.")
    return EXAMPLE_FILE


def current_audit(file: DataFile, chosen: dict[str, Any]) -> Job:
    def work(job: Job) -> None:
        tokenizer = vocabulary(chosen["tokenizer"])
        from inspector.api.audit import audit

        options: dict[str, Any] = chosen | {"tokenizer": tokenizer}
        job.result = audit(file, progress=job.report, **options)

    with links.fetching(chosen["tokenizer"]):
        if st.session_state.get("audit_request") != (request := (file, chosen, network_allowed())):
            st.session_state.audit_request = request
            start_job("audit_job", work).wait(0.3)
    job: Job = st.session_state.audit_job
    return job


def _follow_preset() -> None:
    recipe = PRESETS[st.session_state.audit_preset]
    st.session_state.update({f"audit_{name}": getattr(recipe, name) for name in _SWITCHES})
