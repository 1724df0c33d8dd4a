"""A trace while it grows. It decides when a back end has generated enough, and knows nothing of how."""

from dataclasses import replace

from inspector.core.errors import check_whole
from inspector.core.settings import MOST_TOKENS
from inspector.core.steps import Step
from inspector.core.stream import Stream
from inspector.core.trace import Trace


class Recording:
    """Continues `start`. `force` and `ban_eos` act on the first new step only."""

    def __init__(self, start: Trace, overrun: int = 0, force: int | None = None, ban_eos: bool = False) -> None:
        check_whole("overrun", overrun, 0, MOST_TOKENS)
        self.start = replace(start, masked=start.stop_ids)
        self.steps = list(start.steps)
        self.force = force
        self.ban_eos = ban_eos
        self._overrun = overrun
        self._matcher = start.matcher()
        self._stream = Stream(start.steps)
        self._hit = self._matcher.first_hit(self._stream)

    @property
    def done(self) -> bool:
        if self._hit is None or self.force is not None or self.ban_eos:
            return False
        return len(self.steps) > self._hit.step + self._overrun or len(self.steps) == self._matcher.room

    @property
    def ids(self) -> list[int]:
        return [step.token_id for step in self.steps]

    def add(self, step: Step) -> None:
        self._stream.append(step)
        self._hit = self._hit or self._matcher.first_hit(self._stream, since=len(self.steps))
        self.force, self.ban_eos = None, False
        self.steps.append(step)

    def trace(self) -> Trace:
        """What has been recorded so far. Safe to call while another thread adds steps."""
        return replace(self.start, steps=tuple(self.steps))
