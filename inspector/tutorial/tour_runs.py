"""The real runs behind the tour. They are greedy and their prompts are fixed, so all visitors share one of each."""

from typing import TYPE_CHECKING, Any, NamedTuple

from inspector.common.progress import Progress
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT
from inspector.ui.resources import shared_model, vocabulary
from inspector.ui.training.lesson import run_lesson

if TYPE_CHECKING:
    from inspector.trace.trace import Trace


class Run(NamedTuple):
    """Recorded with no stop token, so that a scene can apply any brakes up to `tokens`."""

    model: str
    prompt: str
    tokens: int

    def make(self, progress: Progress) -> "Trace":
        with shared_model(ModelChoice(self.model), progress) as model:
            return model.finish(model.start(self.prompt, max_tokens=self.tokens, stop_tokens=[]), progress)


class Tokenizer(NamedTuple):
    model: str

    def make(self, progress: Progress) -> Any:
        progress(f"Loading the tokenizer of {self.model}", None)
        return vocabulary(self.model)


class FineTunes(NamedTuple):
    def make(self, progress: Progress) -> Any:
        return run_lesson(progress)


Need = Run | Tokenizer | FineTunes

TOKENIZER = Tokenizer(INSTRUCT)
HELLO = Run(INSTRUCT, "Say hello.", 64)
CAPITAL = Run(INSTRUCT, "What is the capital of France?", 24)
FRUITS = Run(INSTRUCT, "Name three fruits.", 80)
QUIZ = Run(BASE, "Q: What is 2 + 2?\nA:", 32)
FAREWELL = Run(BASE, "That is all for today. See you next", 32)
LOOP = Run(GPT2, "The capital of India is", 96)
FINE_TUNES = FineTunes()

made: dict[Need, Any] = {}


def prepare(needs: tuple[Need, ...], progress: Progress) -> None:
    for need in needs:
        if need not in made:
            made[need] = need.make(progress)


def warm_up(progress: Progress) -> None:
    prepare((TOKENIZER, HELLO, CAPITAL, FRUITS, QUIZ, FAREWELL, LOOP, FINE_TUNES), progress)
