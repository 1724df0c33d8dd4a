"""Where the output ends for every max_tokens, with each stop sequence alone and with all of them."""

from dataclasses import dataclass

from inspector.common.wording import count, quote
from inspector.trace.matcher import Ending
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class SweepRow:
    label: str
    stop: tuple[str, ...]
    cut_up_to: int
    """Any max_tokens from 1 to this is itself what ends the output."""
    ending: Ending
    """The ending under every higher max_tokens."""

    @property
    def outcome(self) -> str:
        ending, length = self.ending, count(self.ending.tokens, "token")
        if ending.reason is Reason.UNRECORDED:
            return f"not recorded past {length}"
        return f"{quote(ending.matched, 24) if ending.matched else 'the context'} ends it after {length}"


def sweep(trace: Trace) -> list[SweepRow]:
    """max_tokens can only move an ending earlier, so two replays settle a whole row."""
    sequences = tuple(dict.fromkeys(trace.brakes.stop))
    none = "the model's own stops" if trace.model.stop_sequences else "no stop sequence"
    choices = [(none, ()), *((quote(sequence, 24), (sequence,)) for sequence in sequences)]
    if len(sequences) > 1:
        choices.append(("all together", sequences))
    rows = []
    for label, stop in choices:
        ending = trace.replay(stop=stop, max_tokens=MOST_TOKENS)
        at_the_end = trace.replay(stop=stop, max_tokens=max(1, ending.tokens))
        cut_up_to = max(0, ending.tokens - (at_the_end.reason is not Reason.MAX_TOKENS))
        rows.append(SweepRow(label, stop, cut_up_to, ending))
    return rows
