"""One model over many prompts or samples: the rows as they fill in, and what could not be run."""

from dataclasses import dataclass, field

from inspector.trace.recording import Recording
from inspector.trace.settings import Brakes
from inspector.trace.trace import PromptInput, Trace


@dataclass
class Survey:
    name: str
    prompts: list[PromptInput]
    rows: dict[int, Recording] = field(default_factory=dict)
    """By the index of their prompt, or of their sample."""
    patterns: list[Trace] = field(default_factory=list)
    """For samples: the empty run of each prompt, which they repeat in turn under seeds of their own."""
    refused: dict[int, str] = field(default_factory=dict)
    """Why a prompt has no row, such as being too long for this model."""
    problem: str | None = None
    """What stopped the model as a whole. Rows that finished before it are still here."""
    _traces: dict[Recording, Trace] = field(default_factory=dict, repr=False)

    def traces(self, brakes: Brakes | None = None) -> dict[int, Trace]:
        """The finished rows, under other brakes if given. No model runs."""
        finished = {index: row for index, row in list(self.rows.items()) if row.done}
        known = self._traces = {row: self._traces.get(row) or row.trace() for row in finished.values()}
        return {index: known[row].with_brakes(brakes or known[row].brakes) for index, row in finished.items()}
