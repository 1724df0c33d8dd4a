"""One-click examples, for a page that has no result yet."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import streamlit as st

from inspector.common.network import network
from inspector.ui.links import Fields, Link
from inspector.ui.pickers import known_models
from inspector.ui.text_elements import reporting


class Example(NamedTuple):
    title: str
    about: str
    """What to look for. It states no result: the run gives that."""
    fields: Fields
    """The controls that are not at their defaults. It names every model that it runs."""

    def models(self, link: Link) -> set[str]:
        named = (value for name, value in self.fields.items() if link.settings[name].is_model)
        return {model for it in named for model in ([it] if isinstance(it, str) else it)}


def example_cards(examples: Sequence[Example], link: Link, start: Callable[[], None]) -> None:
    """`start` runs what the controls describe. A shared dashboard offers only examples of the host's models."""

    def run(example: Example) -> None:
        link.fill(link.defaults() | example.fields)
        with reporting(), network(allowed=False):
            start()

    if not (offered := [it for it in examples if it.models(link) <= set(known_models())]):
        return
    st.caption("Or try an example. It runs for real on small models, and asks before it downloads one.")
    for column, example in zip(st.columns(len(offered), border=True), offered, strict=True):
        column.button(example.title, on_click=run, args=(example,), width="stretch")
        column.write(example.about)
