import streamlit as st

from inspector.ui import shell
from inspector.ui.resources import import_libraries
from inspector.ui.text_elements import reporting
from inspector.ui.tokenizers import inputs

shell.enter(__file__)
link = inputs.link()
link.follow()

st.subheader("How far does one limit reach in each tokenizer?", anchor=False)

with reporting():
    text = inputs.text()
    with st.sidebar:
        names = inputs.tokenizers()
        brakes = inputs.brakes()

    with st.spinner("Starting the tokenizers"):
        import_libraries()
        from inspector.ui.tokenizers import builder, cut_points, details, swap

    cuts = []
    with st.container():
        if not text or not names:
            st.info("Write some text and choose at least one tokenizer.")
        elif cuts := cut_points.cuts_of(text, names, brakes):
            cut_points.sentence_and_ribbons(cuts)
            counts, chart = st.columns([3, 2])
            with counts:
                cut_points.counts(cuts)
            with chart:
                cut_points.delivery_chart(cuts, brakes)
    contents = (
        lambda: details.stop_spellings(cuts),
        lambda: details.stop_sequences(cuts, brakes.stop),
        lambda: details.specials_and_losses(cuts),
        swap.swap,
        builder.builder,
    )
    shell.lazy_tabs("tok_tab", dict(zip(inputs.TABS, contents, strict=True)))

link.publish()
