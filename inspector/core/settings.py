"""What a caller chooses: brakes, which only cut the token stream, and sampling, which changes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inspector.core.errors import InspectorError, check_number, check_text, check_whole

DEFAULT_MAX_TOKENS = 128
DEFAULT_ALTERNATIVES = 10

MOST_TOKENS = 65_536
MOST_ALTERNATIVES = 100
MOST_STOPS = 256
LONGEST_STOP = 1_000
LONGEST_PROMPT = 2_000_000
LARGEST_SEED = 2**53 - 1  # the largest that JSON readers and browsers keep exact


@dataclass(frozen=True, slots=True, kw_only=True)
class Brakes:
    stop_tokens: tuple[int, ...] | None = None
    """None leaves the choice to the model's files, which engines read differently."""
    stop: tuple[str, ...] = ()
    max_tokens: int = DEFAULT_MAX_TOKENS

    def __post_init__(self) -> None:
        check_whole("max_tokens", self.max_tokens, 1, MOST_TOKENS)
        if max(len(self.stop), len(self.stop_tokens or ())) > MOST_STOPS:
            raise InspectorError(f"At most {MOST_STOPS} stop sequences and {MOST_STOPS} stop tokens are allowed.")
        for sequence in self.stop:
            check_text("A stop sequence", sequence, LONGEST_STOP)
            if not sequence:
                raise InspectorError("A stop sequence cannot be empty: it would match everywhere.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Sampling:
    """Every default means "off", so `Sampling()` is plain greedy decoding."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    min_tokens: int = 0
    seed: int | None = None

    def __post_init__(self) -> None:
        check_number("temperature", self.temperature, 0, 100)
        check_whole("top_k", self.top_k, 0, 10_000_000)
        check_number("top_p", self.top_p, 0, 1)
        check_number("min_p", self.min_p, 0, 1)
        check_number("repetition_penalty", self.repetition_penalty, 0.01, 100)
        check_whole("min_tokens", self.min_tokens, 0, MOST_TOKENS)
        if self.seed is not None:
            check_whole("seed", self.seed, 0, LARGEST_SEED)

    @property
    def greedy(self) -> bool:
        # vLLM's threshold. Dividing float32 scores by much less than this overflows.
        return self.temperature < 1e-5


def several(items: Any) -> tuple[Any, ...]:
    """Accept one value where a list is expected, so that `stop="END"` is not three stop sequences."""
    return (items,) if isinstance(items, str | bytes) or not isinstance(items, Iterable) else tuple(items)
