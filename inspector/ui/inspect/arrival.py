"""How a view reaches the Inspect page, by link or from another page, and how it is written back as a link."""

from typing import Any

import streamlit as st

from inspector.common.network import network
from inspector.ui import links, shell
from inspector.ui.inspect import form
from inspector.ui.inspect.workspace import Bench
from inspector.ui.resources import saved_runs

SAVED = "saved"
_BRAKES, _LOOKS = ("stop_tokens", "stop", "max_tokens"), ("show_special", "tab")


def current_bench() -> Bench:
    if (given := form.link().follow()) is not None:
        _follow(given)
    bench: Bench = st.session_state.setdefault("bench", Bench())
    if handed := shell.trace_to_inspect():
        bench.open(handed)
    with network(allowed=given is None):
        bench.settle()
    return bench


def publish(bench: Bench) -> None:
    state, trace, link = st.session_state, bench.trace, form.link()
    if bench.saved_as:
        changed = [name for name in _LOOKS if state.get(name) != link.settings[name].default]
        link.show({SAVED: bench.saved_as} | {name: state.get(name) for name in (*_BRAKES, *changed)})
        return
    settled: dict[str, Any] = {
        f"{part}_{n}": None for n in range(state.turns, form.MOST_TURNS) for part in ("role", "content")
    }
    if trace:
        settled["stop_tokens"] = None if trace.brakes.stop_tokens is None else state.stop_tokens
        settled["seed"] = trace.sampling.seed if state.seed is None else state.seed
    link.publish(has_result=bool(trace or bench.job), **settled)


def _follow(given: dict[str, Any]) -> None:
    if (earlier := st.session_state.get("bench")) and earlier.job:
        earlier.job.cancel()
    bench = st.session_state.bench = Bench()
    if SAVED in given:
        with bench.reporting():
            bench.open(saved_runs().open(given[SAVED]))
            bench.saved_as = given[SAVED]
            st.session_state.update({name: given[name] for name in (*_BRAKES, *_LOOKS) if name in given})
    elif links.RUN in given:
        none_at_all: dict[str, Any] = {"stop_tokens": []} if given.get("stop_tokens") == [] else {}
        with network(allowed=False):
            bench.start_run(**none_at_all)
