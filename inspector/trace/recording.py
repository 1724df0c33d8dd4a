"""A trace while it grows. It decides when a back end has generated enough, and knows nothing of how."""

import threading
from dataclasses import replace

from inspector.common.errors import check_whole
from inspector.trace.matcher import Ending
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.steps import Step
from inspector.trace.stream import Stream
from inspector.trace.trace import Trace


class Recording:
    """Continues `start`. `force` and `ban_eos` act on the first new step only."""

    def __init__(self, start: Trace, overrun: int = 0, force: int | None = None, ban_eos: bool = False) -> None:
        check_whole("overrun", overrun, 0, MOST_TOKENS)
        self.start = replace(start, masked=start.stop_ids)
        self.steps = list(start.steps)
        self.force = force
        self.ban_eos = ban_eos
        self._growing = threading.Lock()
        self._overrun = overrun
        self._closed = False
        self._matcher = start.matcher()
        self._stream = Stream(start.steps)
        self._hit = self._matcher.first_hit(self._stream)

    @property
    def done(self) -> bool:
        return (self._closed or self.most_to_come <= 0) and self.force is None and not self.ban_eos

    @property
    def most_to_come(self) -> int:
        """How many more steps are wanted, unless a stop token or sequence comes first."""
        ending, room = self._hit.step + 1 if self._hit else self._matcher.max_tokens, self._matcher.room
        return min(ending + self._overrun, room or MOST_TOKENS * 2) - len(self.steps)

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
        self._hit = self._hit or self._matcher.first_hit(self._stream, since=len(self.steps))
        self.force, self.ban_eos = None, False
        self.steps.append(step)

    def revise(self, start: Trace) -> None:
        """Take in what a server has given away about its stop tokens, before the step that shows it."""
        self.start, self._matcher = replace(start, masked=start.stop_ids), start.matcher()

    def close(self, remark: str) -> None:
        """A server will send no more, whether or not a brake has acted."""
        self.start, self._closed = replace(self.start, remark=remark), True

    def trace(self) -> Trace:
        """What has been recorded so far. Safe to call while another thread adds steps."""
        return replace(self.start, steps=tuple(self.steps))
