"""The Compare page's results: one for each mode, started by Run or opened by a link."""

import secrets
from collections.abc import Mapping

import streamlit as st

from inspector.analysis.compare_models import Comparison
from inspector.analysis.gate.gate_result import Gate
from inspector.common.network import network
from inspector.common.wording import unescape
from inspector.trace.batch import Batch, BatchRecording
from inspector.trace.trace import Trace
from inspector.ui import links
from inspector.ui.batch_jobs import BatchRun, departures
from inspector.ui.compare import form
from inspector.ui.compare.controls import ANSWER_SET_KEY, PROMPT_SET_KEY
from inspector.ui.compare.gates import Gates, unfollowed
from inspector.ui.prompt_set_input import PromptSet, forget_prompt_set
from inspector.ui.result_links import Linkable, names_a, open_linked, publish_result

_GATES = "cmp_gates"


def follow_link() -> None:
    link = form.link()
    if (given := link.follow()) is None:
        return
    forget_prompt_set(PROMPT_SET_KEY)
    forget_prompt_set(ANSWER_SET_KEY)
    st.session_state.pop("cmp_saved", None)
    if names_a(Gate, given) and (gate := open_linked(link, given, Gate, _gate_fields, lambda _: False)):
        st.session_state[_GATES] = gates = Gates.opened(gate)
        _replace(BatchRun.opened(Linkable(gates.comparison)))
        return
    linked = open_linked(link, given, Comparison, lambda it: form.fields_of(it.request), lambda it: not moved(it))
    if linked:
        _replace(BatchRun.opened(linked))
    elif links.RUN in given:
        with network(allowed=False):
            start(PromptSet())


def start(rows: form.Rows) -> None:
    fields = form.link().fields()
    if (baseline := form.baseline_of(fields)) and fields[seed := f"seed_{baseline - 1}"] is None:
        is_sampled = any(fields[f"temperature_{slot}"] for slot in range(fields["count"]))
        fields[seed] = secrets.randbelow(10**9) if is_sampled else None  # one for all, or the answers cannot be paired
    requests = form.requests_of(fields, rows)
    _replace(BatchRun(Comparison, [BatchRecording(request) for request in requests]))


def current_run() -> BatchRun[Comparison] | None:
    run: BatchRun[Comparison] | None = st.session_state.get(f"cmp_run_{st.session_state.cmp_mode}")
    return run


def moved(comparison: Comparison, rows: form.Rows | None = None) -> list[str]:
    return departures(form.requests_of(form.link().fields(), rows or PromptSet()), comparison.request)


def with_added(run: BatchRun[Comparison] | None, added: Mapping[str, Trace]) -> Linkable[Comparison] | None:
    """The run's result and the added traces as one comparison. It stays the same object while they do."""
    own = run.current() if run else None
    if not added:
        return own
    batches = [*(own.result.batches if own else ()), *(Batch.of_trace(*named) for named in added.items())]
    joined, earlier = Comparison.of(batches), st.session_state.get("cmp_joined")
    st.session_state.cmp_joined = earlier if earlier and earlier.result == joined else Linkable(joined)
    linkable: Linkable[Comparison] = st.session_state.cmp_joined
    return linkable


def under_brakes(comparison: Comparison) -> Comparison:
    if comparison.is_scored:
        return comparison
    return comparison.replay(stop=list(map(unescape, st.session_state.cmp_stop)), max_tokens=st.session_state.cmp_limit)


def marked_baseline(comparison: Comparison) -> int | None:
    """The baseline's place in this result, if it has one."""
    number = form.baseline_of(form.link().fields())
    return number - 1 if 0 < number <= len(comparison) else None


def gates_of(run: BatchRun[Comparison]) -> Gates:
    recorded = run.current().result
    if _GATES not in st.session_state or st.session_state[_GATES].comparison is not recorded:
        st.session_state[_GATES] = Gates(recorded, run.may_use_network)
    gates: Gates = st.session_state[_GATES]
    return gates


def publish(linkable: Linkable[Comparison] | None, is_running: bool, gate: Linkable[Gate] | None = None) -> None:
    """`gate` is the one that the save panel holds. Once it is saved, or if it was opened, the address names it."""
    link = form.link()
    if linkable is None:
        link.publish()
        return
    made = linkable.result.request
    view = {name: st.session_state[f"cmp_{name}"] for name in form.VIEW}
    if gate and (gate.is_saved or gate.held_id):
        publish_result(link, gate, None, view | {"baseline": 1})
        return
    fields = link.defaults() | form.fields_of(made) | view
    can_be_made = not departures(form.requests_of(fields, PromptSet()), made) and all(
        not it.settings.edits and it.settings.brakes.own_stop_tokens and not it.settings.brakes.stop_tokens
        for it in made
    )
    if form.baseline_of(fields):  # the link's run would follow cut answers, and so might give another verdict
        can_be_made &= not any(map(unfollowed, linkable.result.batches))
    if is_running:
        link.publish(fields | {links.RUN: 1 if can_be_made else None})
    else:
        publish_result(link, linkable, fields if can_be_made else None, view)


def _gate_fields(gate: Gate) -> links.Fields:
    return form.fields_of(gate.request) | {"mode": form.PROMPT_SET, "baseline": 1}


def _replace(run: BatchRun[Comparison]) -> None:
    if earlier := current_run():
        earlier.cancel()
    st.session_state[f"cmp_run_{st.session_state.cmp_mode}"] = run
