"""A page's settings in the address bar, so that a copied link brings back the same view."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlencode

import streamlit as st
from pydantic import Field, TypeAdapter, ValidationError

from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.common.wording import listed
from inspector.trace.model_choice import ModelChoice
from inspector.ui.text_elements import note

RUN = "run"
"""Present when the view had a result, which is then made again from what is on disk."""
LONGEST_LINK = 8_000  # what common proxies accept
_PAGE, _HELD = "link_page", "link_held"

Parameters = dict[str, list[str]]


class Setting(NamedTuple):
    default: Any
    kind: Any = str
    is_model: bool = False


def within(default: float | None, low: float, high: float) -> Setting:
    return Setting(default, Annotated[float if isinstance(low, float) else int, Field(ge=low, le=high)])


def one_of(options: Iterable[Any]) -> Setting:
    """The first is the default."""
    options = tuple(options)
    return Setting(options[0], Literal[options])


def many(default: Iterable[Any], most: int, kind: Any = str, is_model: bool = False) -> Setting:
    return Setting(list(default), Annotated[list[kind], Field(max_length=most)], is_model)


def model(default: str) -> Setting:
    return Setting(default, is_model=True)


class Link(NamedTuple):
    prefix: str
    """Of the page's keys in the session state. The address bar goes without it."""
    settings: Mapping[str, Setting]

    def follow(self) -> dict[str, Any] | None:
        """Give every setting a value, before any widget is drawn. On arriving by link, returns what it held."""
        state, parameters = st.session_state, current()
        is_first_page, is_arrival = _PAGE not in state, state.get(_PAGE) != self.prefix
        state[_PAGE] = self.prefix
        is_link = is_arrival and bool(parameters) and parameters != state.get(f"link_{self.prefix}")
        given = self._read(parameters) if is_link else {}
        for name, setting in self.settings.items():
            if is_link or self.prefix + name not in state:
                state[self.prefix + name] = given.get(name, copy(setting.default))
        if is_link or is_first_page:
            named = (state[self.prefix + name] for name, setting in self.settings.items() if setting.is_model)
            state[_HELD] = {name for value in named for name in ([value] if isinstance(value, str) else value)}
        return ({name: values[-1] for name, values in parameters.items()} | given) if is_link else None

    def publish(self, has_result: bool = False, **instead: Any) -> None:
        """Settings at their defaults are left out. Values in `instead` are always written, except None."""
        changed = {name: st.session_state.get(self.prefix + name) for name in self.settings}
        changed = {name: value for name, value in changed.items() if value != self.settings[name].default}
        self.show(changed | instead | {RUN: 1 if has_result else None})

    def show(self, values: Mapping[str, Any]) -> None:
        parameters = as_parameters(values)
        named = [typed for name, it in self.settings.items() if it.is_model for typed in parameters.get(name, ())]
        if not all(map(_holds_no_key, named)):
            parameters = {}
        elif len(urlencode(parameters, doseq=True)) > LONGEST_LINK:
            note("These settings are too long for a link. Save the run to link to it.")
            parameters = {}
        st.session_state[f"link_{self.prefix}"] = parameters
        if parameters != current():
            st.query_params.from_dict(parameters)

    def _read(self, parameters: Parameters) -> dict[str, Any]:
        given, invalid = {}, []
        for name in parameters.keys() & self.settings.keys():
            default, kind, _ = self.settings[name]
            typed = (
                list(dict.fromkeys(filter(None, parameters[name])))
                if isinstance(default, list)
                else parameters[name][-1]
            )
            try:
                given[name] = TypeAdapter(kind).validate_python(typed)
            except ValidationError:
                invalid.append(name)
        if invalid:
            st.toast(
                f"The link's {listed(f'`{name}`' for name in sorted(invalid))} cannot be used, so the default applies."
            )
        return given


def current() -> Parameters:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def as_parameters(values: Mapping[str, Any]) -> Parameters:
    """An empty list is written as one empty value."""
    return {
        name: [str(item) for item in value] or [""] if isinstance(value, list | tuple) else [str(value)]
        for name, value in values.items()
        if value is not None
    }


def fetching(name: str) -> AbstractContextManager[None]:
    """For pages that load without a Run button: a name that came with the link is not downloaded unasked."""
    return network(allowed=name not in st.session_state.get(_HELD, ()))


def with_way_ahead(problem: str) -> str:
    """For a run that a link started, and that needed the network."""
    return f"{problem} Press Run to go ahead."


def offer_download(why: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Download", icon=":material/download:", type="primary", on_click=_release)
        note(why)


def _release() -> None:
    st.session_state[_HELD] = set()


def _holds_no_key(typed: str) -> bool:
    try:
        ModelChoice.parse(typed)
    except InspectorError:
        return False
    return True
