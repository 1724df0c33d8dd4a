"""The Training data page's widgets."""

import streamlit as st

from inspector.analysis.audit.trainer_presets import LONGEST_EXAMPLE, PRESET_NAMES, PRESETS
from inspector.storage.dataset_files import DataFile
from inspector.ui.pickers import kept, kept_upload, model_picker
from inspector.ui.training import form

UPLOAD_KEY = "audit_file"


def settings() -> None:
    model_picker("audit_tokenizer", "Tokenizer")
    st.number_input("Maximum length", 2, LONGEST_EXAMPLE, step=32, **kept("audit_length"))
    st.radio("Trainer", list(PRESETS), format_func=PRESET_NAMES.get, on_change=_follow_preset, **kept("audit_preset"))
    for name, label in form.SWITCHES.items():
        st.toggle(label, **kept(f"audit_{name}"))
    st.text_input("Encoding", placeholder="Detected", **kept("audit_encoding"))
    with st.expander("Choose the columns"):
        st.caption("Fill in text, or messages, or prompt and completion. Left empty, they are found by name.")
        for part in form.PARTS:
            st.text_input(part, **kept(f"audit_{part}"))


def uploaded_file() -> DataFile | None:
    upload = kept_upload(UPLOAD_KEY, "A fine-tuning file: JSONL, JSON, CSV or Parquet")
    return DataFile(*upload) if upload else None


def _follow_preset() -> None:
    recipe = PRESETS[st.session_state.audit_preset]
    form.link().fill({name: getattr(recipe, name) for name in form.SWITCHES})
