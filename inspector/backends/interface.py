"""What a back end has to offer, and how its folder says which models it loads."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace
from inspector.trace.verdict import ServerVerdict

EosScorer = Callable[[Prompt], list[float | None]]
"""From an encoded prompt to EOS's probability at each step of one output. None is unknown."""


class Backend(Protocol):
    """Subclass it, and override the optional methods that `info.capabilities` promises."""

    info: ModelInfo

    def encode(self, prompt: Prompt) -> Prompt:
        """The prompt with the tokens that the model will see, as far as they can be known."""

    def find_token(self, token: int | str) -> Token:
        """A token by id, by its text, or by its name in the vocabulary."""

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        """Add steps to the rows until each is done, yielding often. Stop iterating to cancel."""

    def encode_answer(self, prompt: Prompt, answer: str) -> list[int]:
        """With `scores_answers`: the ids of this answer after an encoded prompt, without a stop token."""
        raise InspectorError(f"{self.info.name} cannot score a given answer.")

    def score(self, recording: Recording, ids: list[int]) -> None:
        """With `scores_answers`: add these tokens to an empty recording as if they had been generated."""
        raise InspectorError(f"{self.info.name} cannot score a given answer.")

    @contextmanager
    def eos_scorer(self, trace: Trace, ids: list[int]) -> Iterator[EosScorer]:
        """Scores the trace's stop tokens along `ids`, after one prompt and then after edits of it.

        `score` is all that this needs. Override it to share work between the prompts.
        """

        def eos_probabilities(prompt: Prompt) -> list[float | None]:
            recording = Recording(replace(trace, prompt=prompt, steps=()))
            self.score(recording, ids)
            return [step.eos_probability for step in recording.trace().steps]

        yield eos_probabilities

    def own_verdict(self, trace: Trace) -> ServerVerdict:
        """With `gives_own_verdict`: run the prompt again, and let the engine apply the brakes itself."""
        raise InspectorError(f"{self.info.name} has no stopping loop of its own to give a verdict.")


@dataclass(frozen=True, kw_only=True)
class Loader:
    """Declared in a back end's `__init__.py`, which imports no heavy library until `load` is called."""

    takes: Callable[[ModelChoice], bool]
    load: Callable[[ModelChoice, Progress], Backend]
    in_process: bool
    """Whether the model takes this process's memory and processor time."""
