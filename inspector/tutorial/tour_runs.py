"""The real runs behind the tour. They are greedy and their prompts are fixed, so all visitors share one of each."""

from typing import NamedTuple

from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Request, frozen_prompt
from inspector.tutorial.small_models import BASE, GPT2, INSTRUCT


class Run(NamedTuple):
    """Recorded with no stop token, so that a scene can apply any brakes up to `tokens`."""

    model: str
    prompt: str
    tokens: int
    earlier: tuple[tuple[str, str], ...] = ()
    """The role and content of each message before the prompt."""

    @property
    def request(self) -> Request:
        messages = [{"role": role, "content": content} for role, content in (*self.earlier, ("user", self.prompt))]
        prompt = frozen_prompt(messages) if self.earlier else self.prompt
        return Request(model=ModelChoice(self.model), prompt=prompt).changed(max_tokens=self.tokens, stop_tokens=[])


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
WEATHER = Run(
    INSTRUCT,
    "What is the weather in Paris?",
    40,
    earlier=(
        ("system", "You call tools. Reply only with a tool call. The one tool is get_weather(city)."),
        ("user", "What is the weather in Oslo?"),
        ("assistant", '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'),
    ),
)
FINE_TUNES = FineTunes()

ALL = (TOKENIZER, HELLO, CAPITAL, FRUITS, QUIZ, FAREWELL, LOOP, WEATHER, FINE_TUNES)
