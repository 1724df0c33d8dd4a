"""A page's settings in the address bar, so that a copied link brings back the same view."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlencode

import streamlit as st
from pydantic import Field, TypeAdapter, ValidationError
from streamlit.runtime.scriptrunner import get_script_run_ctx

from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.common.wording import listed
from inspector.trace.model_choice import ModelChoice
from inspector.ui.text_elements import note

RUN = "run"
"""Present when the view had a result, which is then made again from what is on disk unless it is still in memory."""
LONGEST_LINK = 8_000  # what common proxies accept
_PAGE, _HAS_ARRIVED, _FROM_LINK = "link_page", "link_has_arrived", "link_models"

Fields = dict[str, Any]
"""The values of a page's controls, by name."""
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
    """A page's controls: their defaults, their values in the session, and their form in an address."""

    prefix: str
    """Of the page's keys in the session state. The address bar goes without it."""
    settings: Mapping[str, Setting]

    def defaults(self) -> Fields:
        return {name: copy(setting.default) for name, setting in self.settings.items()}

    def fields(self) -> Fields:
        return {name: st.session_state[self.prefix + name] for name in self.settings}

    def fill(self, fields: Mapping[str, Any]) -> None:
        """Set controls. Streamlit allows that only before they are drawn, or in a callback."""
        st.session_state.update({self.prefix + name: value for name, value in fields.items()})

    def follow(self) -> Fields | None:
        """Give every setting a value, before any widget is drawn. On arriving by link, returns what it held."""
        state, parameters, visit = st.session_state, current(), get_script_run_ctx()
        is_first_page = _PAGE not in state
        is_arrival = state.get(_PAGE) != self.prefix or bool(visit and visit.is_history_navigation)
        # After a quick Back, the address may be one that the page just left wrote too late.
        written = [state.get(f"link_{prefix}") for prefix in (self.prefix, state.get(_PAGE))]
        state[_PAGE], state[_HAS_ARRIVED] = self.prefix, is_arrival
        is_link = is_arrival and bool(parameters) and parameters not in written
        given, invalid = self.parse(parameters) if is_link else ({}, [])
        if invalid:
            st.toast(f"The link's {listed(f'`{name}`' for name in invalid)} cannot be used, so the default applies.")
        for name, setting in self.settings.items():
            if is_link or self.prefix + name not in state:
                state[self.prefix + name] = given.get(name, copy(setting.default))
        if is_link or is_first_page:
            self.hold_back_downloads()
        if not is_link:
            return None
        # With a default in place of a refused value, the run would not be the one that was linked.
        extras = {name: values[-1] for name, values in parameters.items() if name not in self.settings}
        return {name: value for name, value in extras.items() if not (invalid and name == RUN)} | given

    def hold_back_downloads(self) -> None:
        """The models now in the controls were not chosen by this visitor. See `fetching`."""
        named = (st.session_state[self.prefix + name] for name, it in self.settings.items() if it.is_model)
        st.session_state[_FROM_LINK] = {name for it in named for name in ([it] if isinstance(it, str) else it)}

    def parse(self, parameters: Parameters) -> tuple[Fields, list[str]]:
        """The values that an address gives, and the names of those that are invalid."""
        given, invalid = {}, []
        for name in sorted(parameters.keys() & self.settings.keys()):
            default, kind, _ = self.settings[name]
            values = parameters[name]
            typed = list(dict.fromkeys(filter(None, values))) if isinstance(default, list) else values[-1]
            try:
                given[name] = TypeAdapter(kind).validate_python(typed)
            except ValidationError:
                invalid.append(name)
        return given, invalid

    def parameters(self, fields: Mapping[str, Any]) -> Parameters:
        """Settings at their defaults are left out."""
        is_default = {name: fields[name] == it.default for name, it in self.settings.items() if name in fields}
        return as_parameters({name: value for name, value in fields.items() if not is_default.get(name)})

    def can_carry(self, parameters: Parameters) -> bool:
        named = [typed for name, it in self.settings.items() if it.is_model for typed in parameters.get(name, ())]
        return all(map(_holds_no_key, named)) and len(urlencode(parameters, doseq=True)) <= LONGEST_LINK

    def publish(self, fields: Mapping[str, Any] | None = None) -> None:
        """Put these fields in the address bar, or else the controls as they stand."""
        parameters = self.parameters(self.fields() if fields is None else fields)
        if not self.can_carry(parameters):
            if len(urlencode(parameters, doseq=True)) > LONGEST_LINK:
                note("These settings are too long for a link. Save the run to link to it.")
            parameters = {}
        self.show(parameters)

    def show(self, parameters: Parameters) -> None:
        st.session_state[f"link_{self.prefix}"] = parameters
        if parameters != current() or st.session_state[_HAS_ARRIVED]:
            st.query_params.from_dict(parameters)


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
    return network(allowed=name not in st.session_state.get(_FROM_LINK, ()))


def with_way_ahead(problem: str) -> str:
    """For a run that a link started, and that needed the network."""
    return f"{problem} Press Run to go ahead."


def offer_download(why: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Download", icon=":material/download:", type="primary", on_click=_allow_downloads)
        note(why)


def _allow_downloads() -> None:
    st.session_state[_FROM_LINK] = set()


def _holds_no_key(typed: str) -> bool:
    try:
        ModelChoice.parse(typed)
    except InspectorError:
        return False
    return True
