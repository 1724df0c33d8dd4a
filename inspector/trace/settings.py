"""What a caller chooses: brakes, which only cut the token stream, and sampling, which changes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inspector.common.errors import InspectorError, check_number, check_text, check_whole

DEFAULT_MAX_TOKENS = 128
DEFAULT_ALTERNATIVES = 10

MOST_TOKENS = 65_536
MOST_ALTERNATIVES = 100
MOST_STOPS = 256
LONGEST_STOP = 1_000
LONGEST_PROMPT = 2_000_000
SMALLEST_BPE, LARGEST_BPE = 257, 20_000  # the smallest has every byte, and a separator
LARGEST_SEED = 2**53 - 1  # the largest that JSON readers and browsers keep exact
SAMPLING_RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0.0, 100.0),
    "top_k": (0, 10_000_000),
    "top_p": (0.0, 1.0),
    "min_p": (0.0, 1.0),
    "repetition_penalty": (0.01, 100.0),
    "min_tokens": (0, MOST_TOKENS),
    "seed": (0, LARGEST_SEED),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Brakes:
    stop_tokens: tuple[int, ...] | None = None
    """None leaves the choice to the model's files, which engines read differently."""
    stop: tuple[str, ...] = ()
    max_tokens: int = DEFAULT_MAX_TOKENS

    def __post_init__(self) -> None:
        check_brakes(self.stop_tokens or (), self.stop, self.max_tokens)


def check_brakes(stop_tokens: tuple[object, ...], stop: tuple[str, ...], max_tokens: int) -> None:
    check_whole("max_tokens", max_tokens, 1, MOST_TOKENS)
    if max(len(stop), len(stop_tokens)) > MOST_STOPS:
        raise InspectorError(f"At most {MOST_STOPS} stop sequences and {MOST_STOPS} stop tokens are allowed.")
    for sequence in stop:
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
        for name, (low, high) in SAMPLING_RANGES.items():
            if (value := getattr(self, name)) is None and name == "seed":
                continue
            check_whole(name, value, low, int(high)) if isinstance(low, int) else check_number(name, value, low, high)

    @property
    def greedy(self) -> bool:
        # vLLM's threshold. Dividing float32 scores by much less than this overflows.
        return self.temperature < 1e-5


@dataclass(frozen=True, slots=True)
class Caps:
    """What a host allows each visitor's run."""

    tokens: int = 1_024
    samples: int = 256
    """Also the prompts in a set."""
    prompt_tokens: int = 4_096

    def check(self, what: str, asked: int, allowed: int) -> None:
        if asked > allowed:
            raise InspectorError(f"The host of this dashboard allows at most {allowed:,} {what}, not {asked:,}.")


def several(items: Any) -> tuple[Any, ...]:
    """Accept one value where a list is expected, so that `stop="END"` is not three stop sequences."""
    return (items,) if isinstance(items, str | bytes) or not isinstance(items, Iterable) else tuple(items)
