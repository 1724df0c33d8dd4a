import streamlit as st

from inspector.ui import shell
from inspector.ui.markup import reporting
from inspector.ui.resources import model_pool
from inspector.ui.tokenizers import inputs

shell.enter(__file__)
inputs.prepare()

with reporting():
    text = inputs.text()
    with st.sidebar:
        names = inputs.tokenizers()
        brakes = inputs.brakes()

    with st.spinner("Starting the tokenizers"):
        model_pool()
        from inspector.ui.tokenizers import builder, comparison, details, swap

    tabs = {"Swap a tokenizer": swap.swap, "Build a tokenizer": builder.builder}
    with st.container():
        if not text or not names:
            st.info("Write some text and choose at least one tokenizer.")
        elif cuts := comparison.cuts_of(text, names, brakes):
            comparison.sentence_and_ribbons(cuts)
            counts, chart = st.columns([3, 2])
            with counts:
                comparison.counts(cuts)
            with chart:
                comparison.delivery_chart(cuts, brakes)
            tabs = {
                "Stop spellings": lambda: details.stop_spellings(cuts),
                "Stop sequences": lambda: details.stop_sequences(cuts, brakes.stop),
                "Special and unknown tokens": lambda: details.specials_and_losses(cuts),
            } | tabs
    shell.lazy_tabs("tokenizers_tab", tabs)
