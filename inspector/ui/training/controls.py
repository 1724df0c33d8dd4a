"""The Training data page's widgets."""

import streamlit as st

from inspector.analysis.audit.trainer_presets import (
    LONGEST_EXAMPLE,
    PACKINGS,
    PRESET_NAMES,
    PRESET_OPTIONS,
    PRESETS,
    TRUNCATIONS,
)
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
    _preset_options()
    st.text_input("Encoding", placeholder="Detected", **kept("audit_encoding"))
    with st.expander("Choose the columns"):
        st.caption("Fill in text, or messages, or prompt and completion. Left empty, they are found by name.")
        for part in form.PARTS:
            st.text_input(part, **kept(f"audit_{part}"))


def _preset_options() -> None:
    options = PRESET_OPTIONS[st.session_state.audit_preset]
    if "template" in options:
        st.text_input("The trainer's name for the template", placeholder="Its default", **kept("audit_template"))
    if "eos_token" in options:
        st.text_input("EOS token", placeholder="The tokenizer's", **kept("audit_eos_token"))
    if "packing" in options:
        st.selectbox("Packing", ("", *PACKINGS), format_func=lambda it: it or "None", **kept("audit_packing"))
    if "truncation" in options:
        st.selectbox(
            "Truncation",
            ("", *TRUNCATIONS),
            format_func=lambda it: it or "The trainer's default",
            disabled="packing" in options and bool(st.session_state.audit_packing),
            **kept("audit_truncation"),
        )


def uploaded_file() -> DataFile | None:
    upload = kept_upload(UPLOAD_KEY, "A fine-tuning file: JSONL, JSON, CSV or Parquet")
    return DataFile(*upload) if upload else None


def _follow_preset() -> None:
    recipe = PRESETS[st.session_state.audit_preset]
    form.link().fill({name: getattr(recipe, name) for name in form.SWITCHES})
