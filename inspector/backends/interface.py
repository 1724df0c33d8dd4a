"""What a source of traces has to offer."""

from collections.abc import Generator, Sequence
from typing import Protocol

from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.settings import Sampling
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt


class Backend(Protocol):
    info: ModelInfo

    def encode(self, prompt: Prompt) -> Prompt:
        """The prompt with the tokens that the model will see, as far as they can be known."""

    def find_token(self, token: int | str) -> Token:
        """A token by id, by its text, or by its name in the vocabulary."""

    def check(self, sampling: Sampling) -> None:
        """Refuse settings that would be ignored."""

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        """Add steps to the rows until each is done, yielding often. Stop iterating to cancel."""
