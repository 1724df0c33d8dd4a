"""The real runs behind the tour. They are greedy and their prompts are fixed, so all visitors share one of each."""

from typing import NamedTuple

from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Request
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT


class Run(NamedTuple):
    """Recorded with no stop token, so that a scene can apply any brakes up to `tokens`."""

    model: str
    prompt: str
    tokens: int

    @property
    def request(self) -> Request:
        return Request(model=ModelChoice(self.model), prompt=self.prompt).changed(
            max_tokens=self.tokens, stop_tokens=[]
        )


class Tokenizer(NamedTuple):
    model: str


class FineTunes(NamedTuple):
    """The two runs of the lesson on EOS in the loss."""


Need = Run | Tokenizer | FineTunes

TOKENIZER = Tokenizer(INSTRUCT)
HELLO = Run(INSTRUCT, "Say hello.", 64)
CAPITAL = Run(INSTRUCT, "What is the capital of France?", 24)
FRUITS = Run(INSTRUCT, "Name three fruits.", 80)
QUIZ = Run(BASE, "Q: What is 2 + 2?\nA:", 32)
FAREWELL = Run(BASE, "That is all for today. See you next", 32)
LOOP = Run(GPT2, "The capital of India is", 96)
FINE_TUNES = FineTunes()

ALL = (TOKENIZER, HELLO, CAPITAL, FRUITS, QUIZ, FAREWELL, LOOP, FINE_TUNES)
