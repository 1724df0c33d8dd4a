"""One line of a run on the Inspect page: the original, or a branch from it."""

from inspector.trace.settings import Brakes
from inspector.trace.trace import Trace
from inspector.ui.result_links import Linkable

_MOST_RECORDINGS = 16


class Branch:
    """Another bias may need another recording, and so may other stop tokens once EOS is forbidden. These are kept."""

    def __init__(self, first: Linkable[Trace], prompt_name: str = "") -> None:
        self.prompt_name = prompt_name
        """Set when its prompt is not the original's."""
        self.recording = first
        self.trace = first.result
        """The best recording, under the brakes in force."""
        self._recordings = {_key(first.result): first}
        steps = first.result.as_recorded.steps
        changes = [
            f"{steps[it.step].label if it.token_id is not None else 'no EOS'} at {it.step}" for it in self.trace.edits
        ]
        self.name = ", ".join(filter(None, [prompt_name, *changes])) or "Original"

    def apply(self, brakes: Brakes) -> None:
        if brakes == self.trace.brakes:
            return
        others = [(it, it.result) for it in self._recordings.values() if it is not self.recording]
        replays = [(it, trace.with_brakes(brakes)) for it, trace in [(self.recording, self.trace), *others]]
        self.recording, self.trace = max(replays, key=lambda replay: _worth(replay[1]))

    def extend(self, trace: Trace) -> None:
        if trace.edits == self.trace.edits:  # otherwise it was cancelled before it had made them all again
            self.recording = self._recordings[_key(trace)] = Linkable(trace)
            self.trace = trace
            if len(self._recordings) > _MOST_RECORDINGS:
                del self._recordings[list(self._recordings)[1]]  # the first always stays


def _key(trace: Trace) -> tuple[frozenset[int], float]:
    return frozenset(trace.masked), trace.as_recorded.brakes.eos_bias


def _worth(trace: Trace) -> tuple[bool, int]:
    return trace.ending.finish_reason is not None, trace.steps_valid_for(trace.matcher())
