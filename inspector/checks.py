"""The checks that may need weights as well as files."""

from dataclasses import dataclass, field
from functools import cache

from inspector.analysis.checking.report import ModelCheck, check_files
from inspector.analysis.checking.weights import with_weights
from inspector.backends import training
from inspector.core.errors import InspectorError
from inspector.core.progress import Progress, silent
from inspector.core.trace import Trace
from inspector.model import Model, load
from inspector.tokenizing.model_files import Name

_LESSON_TOKENS = 32


def check(name: Name, *, revision: str | None = None, weights: bool = False, progress: Progress = silent) -> ModelCheck:
    """Faults in the stop set-up of a hub model, a folder or a GGUF file. Only `weights=True` fetches weights."""
    if weights and str(name).lower().endswith(".gguf"):
        raise InspectorError("The weights of a GGUF file cannot be scored. Check the model that it was made from.")
    result = check_files(name, revision, progress)
    model = cache(lambda: load(name, revision=revision, progress=progress))
    return with_weights(result, lambda prompt, reply: model().score(prompt, reply)) if weights else result


@dataclass
class Lesson:
    """Two fine-tunes that differ only in whether EOS reaches the loss. It fills in as they train."""

    curves: dict[bool, list[float]] = field(default_factory=lambda: {True: [], False: []})
    traces: dict[bool, Trace] = field(default_factory=dict)

    def run(self, progress: Progress = silent) -> None:
        for eos_in_loss, curve in self.curves.items():
            model = Model(training.fine_tune(eos_in_loss, curve.append, progress))
            self.traces[eos_in_loss] = model.trace(training.PROMPT, max_tokens=_LESSON_TOKENS)
