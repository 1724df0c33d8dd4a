"""A trace while it grows. It decides when a back end has generated enough, and knows nothing of how."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from inspector.common.errors import check_whole
from inspector.trace.matcher import Ending
from inspector.trace.request import Edit
from inspector.trace.result import Status
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.steps import Step
from inspector.trace.stream import Stream
from inspector.trace.trace import Trace


class Recording:
    """Continues `start`, making each of the `edits` when its step comes."""

    def __init__(self, start: Trace, overrun: int = 0, edits: Iterable[Edit] = ()) -> None:
        check_whole("overrun", overrun, 0, MOST_TOKENS)
        self.start = replace(start, masked=start.stop_ids, displaced=None)
        self.steps = list(start.steps)
        self.problem: str | None = None
        self._edits = {edit.step: edit.token_id for edit in edits}
        self._edited_length = max(self._edits, default=-1) + 1
        self._growing = threading.Lock()
        self._overrun = overrun
        self._closed = False
        self._matcher = start.matcher()
        self._stream = Stream(start.steps)
        self._hit = self._matcher.first_hit(self._stream)

    @property
    def force(self) -> int | None:
        """The token that the next step must take."""
        return self._edits.get(len(self.steps))

    @property
    def ban_eos(self) -> bool:
        """Whether the next step may not take a stop token."""
        return len(self.steps) in self._edits and self.force is None

    @property
    def at_edit(self) -> bool:
        """Whether the next step is forced, or has a ban."""
        return len(self.steps) in self._edits

    @property
    def has_edits_to_come(self) -> bool:
        return len(self.steps) < self._edited_length

    @property
    def done(self) -> bool:
        return self._closed or self.most_to_come <= 0

    @property
    def most_to_come(self) -> int:
        """How many more steps are wanted, unless a stop token or sequence comes first."""
        ending = self._hit.step + 1 if self._hit else self._matcher.max_tokens
        wanted = max(ending + self._overrun, self._edited_length)
        return min(wanted, self._matcher.room or MOST_TOKENS * 2) - len(self.steps)

    @property
    def ids(self) -> list[int]:
        return [step.token_id for step in self.steps]

    @property
    def ending(self) -> Ending:
        """So far: `unrecorded` until a brake acts."""
        with self._growing:
            return self._matcher.ending(self._stream)

    def add(self, step: Step) -> None:
        with self._growing:
            self._stream.append(step)
        hit = self._hit or self._matcher.first_hit(self._stream, since=len(self.steps))
        self.steps.append(step)
        self._hit = hit  # after the step, so that another thread never sees an ending without it

    def revise(self, start: Trace) -> None:
        """Update the stop tokens inferred from a server's stream. Call it before adding the step that showed them."""
        self.start, self._matcher = replace(start, masked=start.stop_ids), start.matcher()
        self._hit = self._matcher.first_hit(self._stream)

    def insert_first(self, steps: Iterable[Step]) -> None:
        """Steps that came before all the others. A server counts its hidden reasoning only when it has finished."""
        self.rewrite([*steps, *self.steps])

    def rewrite(self, steps: list[Step]) -> None:
        """Replace the steps so far, when a server has told more about them."""
        with self._growing:
            self._stream = Stream(steps)
        self.steps = steps
        self._hit = self._matcher.first_hit(self._stream)

    def report(self, finish_reason: str) -> None:
        self.start = replace(self.start, reported_reason=finish_reason)

    def close(self, remark: str) -> None:
        """A server will send no more, whether or not a brake has acted."""
        self.start, self._closed = replace(self.start, remark=remark), True

    def trace(self) -> Trace:
        """What has been recorded so far. Safe to call while another thread adds steps."""
        has_ended = self._hit is not None or self.done
        status = Status.FAILED if self.problem else Status.WHOLE if has_ended else Status.CANCELLED
        return replace(self.start, steps=tuple(self.steps), status=status, problem=self.problem)
