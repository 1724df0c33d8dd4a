"""Showing what a fine-tune learns when EOS is kept from the loss."""

from dataclasses import dataclass, field

from inspector.api.model import Model
from inspector.common.progress import Progress, silent
from inspector.trace.trace import Trace
from inspector.tutorial import fine_tuning

_TOKENS = 32


@dataclass
class Lesson:
    """Two fine-tunes that differ only in whether EOS reaches the loss. It fills in as they train."""

    curves: dict[bool, list[float]] = field(default_factory=lambda: {True: [], False: []})
    traces: dict[bool, Trace] = field(default_factory=dict)

    def run(self, progress: Progress = silent) -> None:
        for eos_in_loss, curve in self.curves.items():
            model = Model(fine_tuning.fine_tune(eos_in_loss, curve.append, progress))
            self.traces[eos_in_loss] = model.trace(fine_tuning.PROMPT, max_tokens=_TOKENS)
