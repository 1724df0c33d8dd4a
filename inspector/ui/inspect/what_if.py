"""The Inspect page's answers to "what would change that?": findings, the sweep, engines and branches."""

from dataclasses import replace

import streamlit as st

from inspector.analysis.bias_sweep import sweep_bias
from inspector.analysis.compare_engines import ASSUMPTION, compare_engines
from inspector.analysis.engine_settings import TARGETS, settings_for
from inspector.analysis.sweep import sweep
from inspector.common.wording import one_line, tail, whole
from inspector.findings.finding import Finding
from inspector.findings.trace.fix_trial import without_fixes
from inspector.render.bias_chart import bias_chart
from inspector.render.ending_styles import STYLES
from inspector.render.figures import GREY, Figure, chart_text, vertical_line
from inspector.render.safe_html import icon, reason_label, safe
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict
from inspector.ui.components import show_figure
from inspector.ui.finding_cards import finding_cards
from inspector.ui.inspect import actions
from inspector.ui.inspect.workspace import Workspace
from inspector.ui.jobs import Job, outcome, start_job
from inspector.ui.pickers import kept
from inspector.ui.text_elements import note, table

_NAMES = {"vllm": "vLLM", "sglang": "SGLang", "ollama": "Ollama", "openai": "OpenAI client"}


def findings(workspace: Workspace, trace: Trace, found: list[Finding]) -> None:
    if workspace.trial:
        note(workspace.trial.sentence)
    if not found:
        has_ending = trace.ending.reason is not Reason.UNRECORDED
        note("Nothing looks wrong with this run." if has_ending else "Without an ending, there is little to judge.")
    offered = without_fixes(found, workspace.failed_fixes(trace))
    if not trace.model.capabilities.reloads:  # the page cannot get at its model, so only replayed fixes work
        offered = [it if it.fix and it.fix.outcome else replace(it, fix=None) for it in offered]
    finding_cards(offered, lambda finding: actions.apply_fix(workspace, trace, finding), workspace.look_at)


def sweep_chart(trace: Trace) -> None:
    rows, limit = sweep(trace), trace.brakes.max_tokens
    longest = max(row.ending.tokens for row in rows)
    right = max(min(limit, 3 * longest) * 1.05, longest * 1.5, 4)
    cut = STYLES[Reason.MAX_TOKENS]
    bar = {"type": "bar", "orientation": "h", "y": list(range(len(rows))), "hoverinfo": "text", "showlegend": False}
    bar |= {"textposition": "inside", "insidetextanchor": "start", "textangle": 0, "textfont": {"color": "white"}}
    before = [f"{cut.icon} cut, up to {row.cut_up_to:,}" for row in rows]
    after = [f"{STYLES[row.ending.reason].icon} {chart_text(row.outcome)}" for row in rows]
    bars = [
        bar | {"x": [row.cut_up_to for row in rows], "base": 0.5, "text": before, "marker": {"color": cut.colour}},
        bar
        | {
            "x": [right - row.cut_up_to for row in rows],
            "base": [row.cut_up_to + 0.5 for row in rows],
            "text": after,
            "marker": {"color": [STYLES[row.ending.reason].colour for row in rows]},
        },
    ]
    now = {"x": min(limit, right), "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    layout = {
        "barmode": "overlay",
        "uniformtext": {"minsize": 11, "mode": "hide"},
        "xaxis": {"title": {"text": "max_tokens"}, "range": [0.5, right]},
        "yaxis": {"tickvals": bar["y"], "ticktext": [chart_text(row.label) for row in rows], "autorange": "reversed"},
        "shapes": [vertical_line(limit, GREY)],
        "annotations": [now | {"text": f"now {limit:,}{' →' if limit > right else ''}", "xanchor": "right"}],
    }
    show_figure(Figure(bars, layout, 100 + 42 * len(rows), "Which brake ends the output for each max_tokens"), "sweep")
    note("Select any text in the ribbon to try it as a stop sequence.")
    _bias_sweep(trace)


def _bias_sweep(trace: Trace) -> None:
    swept, now = sweep_bias(trace), trace.brakes.eos_bias
    st.html(f"<p><strong>{safe(swept.sentence)}</strong></p>")
    if figure := bias_chart(swept, now):
        show_figure(figure, "bias_sweep")
    rows = [
        [
            safe(row.label),
            f"{icon(row.ending.reason)} {safe(row.outcome)}",
            f'<span class="si-mono">{safe(row.last_words)}</span>',
        ]
        for row in swept.rows
    ]
    table(["eos_bias", "Ending", "Text"], rows, [row.lowest <= now <= row.highest for row in swept.rows])


def engines(trace: Trace) -> None:
    if trace.model.capabilities.gives_own_verdict:
        _server_verdict(trace)
    results = compare_engines(trace)
    rows = [
        [
            safe(_NAMES.get(result.engine, result.engine)),
            _ending_text(result.ending.text),
            f"{result.ending.tokens:,}",
            reason_label(result.ending.reason),
            f"<code>{result.reports}</code>" if result.ending.engine_reason else result.reports,
            safe(result.cause or "None"),
        ]
        for result in results
    ]
    table(["Engine", "Text", "Tokens", "Ended by", "Reports", "Difference"], rows, [bool(it.cause) for it in results])
    own = "Each uses its own default stop tokens." if trace.brakes.stop_tokens is None else "All use your stop tokens."
    note(f"{ASSUMPTION} {own}")
    if trace.ending.stop_reason:
        note(f"Anthropic's API would call this ending stop_reason: {trace.ending.stop_reason}.")
    target = st.segmented_control(
        "These settings, ready to paste",
        list(TARGETS),
        default="transformers",
        required=True,
        format_func=lambda name: _NAMES.get(name, name),
        **kept("paste_target"),
    )
    snippet = settings_for(trace, target)
    st.code(snippet.code, snippet.language)
    note(" ".join(snippet.caveats))


def branches(workspace: Workspace) -> None:
    if len(workspace.branches) < 2:
        return
    with st.container(border=True, gap="xxsmall", key="branches"):
        for index, branch in enumerate(workspace.branches):
            name, trace = branch.name, branch.trace
            with st.container(horizontal=True, vertical_alignment="center"):
                ending = f"{icon(trace.ending.reason)} {safe(verdict(trace))}"
                st.html(f"<div><strong>{safe(name)}</strong> &ensp; {ending}</div>")
                shown = index == workspace.shown
                label = "In view" if shown else "Show"
                st.button(
                    label, f"branch_{index}", on_click=workspace.switch, args=(index,), disabled=shown, type="tertiary"
                )


def _server_verdict(trace: Trace) -> None:
    def work(job: Job) -> None:
        with job.model(trace.exact_model) as model:
            job.result = model.ask_server(trace)

    if st.button("Ask the server for its verdict", help="Sends the prompt again, this time with the brakes."):
        st.session_state.asked_about = trace
        start_job("ask_job", work)
    if st.session_state.get("asked_about") is trace and (own := outcome(st.session_state.ask_job)):
        rows = [
            [who, _ending_text(it.text), whole(it.tokens), safe(it.finish_reason)]
            for who, it in (("Replayed here", trace.ending), ("The server's own", own))
        ]
        note(own.sentence)
        table(["Verdict", "Text", "Tokens", "finish_reason"], rows, [False, not own.agrees])


def _ending_text(text: str) -> str:
    return f'<span class="si-mono">{safe(one_line(tail(text, 48)) or "(no text)")}</span>'
