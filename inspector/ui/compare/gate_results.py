"""Each model's verdict against the baseline, with the prompts that changed."""

from collections.abc import Mapping

import streamlit as st

from inspector.analysis.compare_models import Comparison
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.gate.prompt_pairs import PromptPair, horizon
from inspector.common.wording import count, one_line
from inspector.render.gate_view import faults_table, gate_headline
from inspector.render.safe_html import finding_html
from inspector.ui.compare.gates import PageGate, unfollowed
from inspector.ui.text_elements import alert, note
from inspector.ui.trace_card import trace_card

_ROWS_SHOWN, _TABLE_HEIGHT = 6, 240


def verdicts(comparison: Comparison, baseline: int, gates: Mapping[int, PageGate]) -> None:
    for number, request in enumerate(comparison.request):
        if number in gates:
            with st.container(border=True, key=f"gate_{number}"):
                _gate(gates[number].shown, f"gate_{baseline}_{number}")
        elif number != baseline:
            alert(
                f"{request.label} has no verdict: it was not sampled with the baseline's seed, so chance would "
                "count as change. Press Run to give both the same seed."
            )


def gate_to_keep(gates: Mapping[int, PageGate]) -> PageGate | None:
    """Which gate the save panel holds. None stands for the whole comparison."""
    if not gates:
        return None
    options = {f"The gate of model {number + 1}": gate for number, gate in gates.items()}
    chosen = st.segmented_control(
        "Save, download or copy", [*options, "The comparison"], default=next(iter(options)), required=True
    )
    return options.get(str(chosen))


def _gate(gate: Gate, key: str) -> None:
    st.html(gate_headline(gate))
    if cut := sum(map(unfollowed, gate.batches)):
        note(
            f"This run had no baseline, so it did not follow the {count(cut, 'answer')} that max_tokens cut. Press Run "
            f"to follow each for up to {horizon(gate.candidate.request.settings.brakes.max_tokens):,} tokens, "
            "which tells a long answer from one that does not end."
        )
    for finding in gate.new_errors:
        st.html(finding_html(finding))
    if not gate.pairs:
        return
    faults, changed = st.columns([2, 3])
    faults.html(faults_table(gate))
    with changed:
        pair = _chosen_pair(gate, key)
    if pair:
        old, new = pair.baseline, pair.candidate
        steps = PromptPair(pair.index, new, old).parted_at, pair.parted_at  # their tokenizers may differ
        for name, side, step in zip(("Baseline", "Candidate"), (old, new), steps, strict=True):
            facts = f"Given room: {side.description}. It parts from the other at step {step}."
            trace_card(f"{name}, prompt {pair.index + 1}", side.trace, f"{key}_{name}", facts, step=step)


def _chosen_pair(gate: Gate, key: str) -> PromptPair | None:
    if not (pairs := gate.changed):
        note("No prompt changed in how its answer ends.")
        return None
    rows = [
        {
            "prompt": one_line(gate.prompt_of(pair)[:200]),
            "change": pair.change,
            "baseline": pair.baseline.description,
            "candidate": pair.candidate.description,
        }
        for pair in pairs
    ]
    event = st.dataframe(
        rows,
        height="content" if len(rows) <= _ROWS_SHOWN else _TABLE_HEIGHT,
        column_config={"prompt": st.column_config.TextColumn(width=170)},
        on_select="rerun",
        selection_mode="single-cell",
        key=f"{key}_changed",
    )
    note(f"{count(len(pairs), 'prompt')} changed, the worst first. Choose one to see both answers.")
    return next((pairs[row] for row, _ in event.selection.cells if row < len(pairs)), pairs[0])
