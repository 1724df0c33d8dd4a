"""One line of a run on the Inspect page: the original, or a branch from it."""

from inspector.trace.settings import Brakes
from inspector.trace.trace import Trace
from inspector.ui.result_links import Linkable


class Branch:
    """Forbidding EOS masks the stop tokens in force, so other stop tokens need another recording. All are kept."""

    def __init__(self, first: Linkable[Trace], prompt_name: str = "") -> None:
        self.prompt_name = prompt_name
        """Set when its prompt is not the original's."""
        self.recording = first
        self.trace = first.result
        """The best recording, under the brakes in force."""
        self._recordings = {frozenset(first.result.masked): first}
        steps = first.result.steps
        changes = [
            f"{steps[it.step].label if it.token_id is not None else 'no EOS'} at {it.step}" for it in self.trace.edits
        ]
        self.name = ", ".join(filter(None, [prompt_name, *changes])) or "Original"

    def apply(self, brakes: Brakes) -> None:
        def valid_steps(recording: Linkable[Trace]) -> int:
            return recording.result.steps_valid_for(recording.result.matcher(brakes))

        best = max([self.recording, *self._recordings.values()], key=valid_steps)
        self.trace = (self.trace if best is self.recording else best.result).with_brakes(brakes)
        self.recording = best

    def extend(self, trace: Trace) -> None:
        if trace.edits == self.trace.edits:  # otherwise it was cancelled before it had made them all again
            self.recording = self._recordings[frozenset(trace.masked)] = Linkable(trace)
            self.trace = trace
