"""Following the answers that max_tokens cut, to tell long ones from those that never end."""

from collections.abc import Callable
from dataclasses import replace

from inspector.api.run_setup import RunSetup
from inspector.trace.batch import BatchRecording
from inspector.trace.patterns import find_loop, unheeded_end
from inspector.trace.recording import Recording
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_TOKENS_BETWEEN_LOOKS = 128


def follow_cut_rows(model: RunSetup, recording: BatchRecording, generate: Callable[[list[Recording]], None]) -> None:
    """Each row keeps its brakes, and gains steps past them. One that has shown its fault is not followed further."""
    if not recording.is_following:
        return
    limit, goal = recording.request.settings.brakes.max_tokens, recording.request.follow_to
    goal, continues = min(goal, model.caps.tokens) if model.caps else goal, model.info.capabilities.continues
    traces = {index: row.trace() for index, row in recording.rows.items()}
    while limit < goal and (traces := {index: it for index, it in traces.items() if _is_unsettled(it)}):
        limit = min(goal, limit + max(limit, _TOKENS_BETWEEN_LOOKS)) if continues else goal
        longer = {
            index: (trace if continues else replace(trace, steps=())).with_limit(limit)
            for index, trace in traces.items()
        }
        rows = {index: Recording(start) for index, start in longer.items()}
        generate(list(rows.values()))
        traces = {index: row.trace() for index, row in rows.items()}
        for index, trace in traces.items():
            recording.replace_row(index, trace.with_limit(recording.request.settings.brakes.max_tokens))
    recording.is_following = False


def _is_unsettled(trace: Trace) -> bool:
    return trace.ending.reason is Reason.MAX_TOKENS and unheeded_end(trace) is None and not find_loop(trace)
