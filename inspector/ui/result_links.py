"""Links to results. The address bar describes the result on screen, whatever the controls say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import streamlit as st

from inspector.api.result_files import expect
from inspector.api.result_kinds import KINDS, kind_of
from inspector.common.errors import InspectorError
from inspector.trace.result import Result, Status
from inspector.ui.links import RUN, Fields, Link, as_parameters
from inspector.ui.recent_results import held, hold
from inspector.ui.resources import saved_runs
from inspector.ui.text_elements import note

SAVED, RESULT, STEP = "saved", "result", "step"
PAGE_OF_KIND = {
    "trace": "inspect",
    "comparison": "compare",
    "gate": "compare",
    "forecast": "forecast",
    "check": "check",
    "audit": "training",
}

_R = TypeVar("_R", bound=Result)


@dataclass
class Linkable(Generic[_R]):
    """A result as it was recorded, and the ids under which a link can find it."""

    result: _R
    held_id: str | None = None
    saved_id: str | None = None
    saved_view: Result | None = None
    """What was saved: the result under the brakes of that moment."""

    @property
    def is_saved(self) -> bool:
        return self.saved_id is not None and saved_runs().has(self.saved_id)

    def hold(self) -> str:
        self.held_id = hold(self.result, self.held_id)
        return self.held_id


def names_a(kind: type[Result], given: Fields) -> bool:
    """For a page that opens two kinds: whether the link names a result of this one."""
    if SAVED in given:
        return any(
            run.id == given[SAVED] and KINDS[run.kind].type is kind for run in saved_runs().list() if run.kind in KINDS
        )
    return isinstance(held(given.get(RESULT, "")), kind)


def open_linked(
    link: Link, given: Fields, kind: type[_R], fields_of: Callable[[_R], Fields], answers_controls: Callable[[_R], bool]
) -> Linkable[_R] | None:
    """The result that a link names, with the controls set to its request. None if it has to be made again."""
    if SAVED in given:
        result = expect(kind, saved_runs().open(given[SAVED]), "That run")
        linked = Linkable(result, saved_id=given[SAVED], saved_view=result)
    elif RESULT in given:
        if (found := held(given[RESULT])) is None:
            raise InspectorError("The result behind this link was never saved, and is no longer in memory.")
        linked = Linkable(expect(kind, found, "That result"), given[RESULT])
    else:  # the link's own settings rule, in case someone has edited them
        found = held(given.get(RUN, ""))
        return Linkable(found, given[RUN]) if isinstance(found, kind) and answers_controls(found) else None
    link.fill(fields_of(linked.result) | {name: given[name] for name in given.keys() & link.settings.keys()})
    link.hold_back_downloads()
    return linked


def publish_result(link: Link, linkable: Linkable[Any], request: Fields | None, view: Mapping[str, Any]) -> None:
    """`request` holds the fields that make the result again, if any do. `view` is how it is shown, brakes included."""
    if linkable.is_saved and link.can_carry(parameters := as_parameters({SAVED: linkable.saved_id, **view})):
        link.show(parameters)
        return
    if request is not None and linkable.result.status is Status.WHOLE:
        parameters = link.parameters({**request, **view, RUN: linkable.hold()})
        if link.can_carry(parameters):
            link.show(parameters)
            return
    parameters = as_parameters({RESULT: linkable.hold(), **view})
    link.show(parameters if link.can_carry(parameters) else {})
    note(
        "A link cannot make this result again, so the address works only while it stays in memory. Save it to keep it."
    )


def link_to(result: Result, key: str, label: str, step: int | None = None) -> None:
    """A link that opens this very result on the page for its kind, and a trace with `step` selected."""
    earlier: Linkable[Result] | None = st.session_state.get(f"linked_{key}")
    linkable = st.session_state[f"linked_{key}"] = earlier if earlier and earlier.result == result else Linkable(result)
    page_link(kind_of(result).name, label, {RESULT: linkable.hold()} | ({} if step is None else {STEP: str(step)}))


def page_link(kind: str, label: str, parameters: dict[str, str]) -> None:
    st.page_link(f"pages/{PAGE_OF_KIND[kind]}.py", label=label, icon=":material/search:", query_params=parameters)
