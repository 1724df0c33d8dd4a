"""What a caller chooses: brakes, which decide where the token stream ends, and sampling, which changes it."""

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
LARGEST_BIAS = 100.0  # as for OpenAI's logit_bias
SAMPLING_RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0.0, 100.0),
    "top_k": (0, 10_000_000),
    "top_p": (0.0, 1.0),
    "min_p": (0.0, 1.0),
    "repetition_penalty": (0.01, 100.0),
    "min_tokens": (0, MOST_TOKENS),
    "seed": (0, LARGEST_SEED),
    "frequency_penalty": (-2.0, 2.0),
    "presence_penalty": (-2.0, 2.0),
    "length_penalty_start": (0, MOST_TOKENS),
    "length_penalty_factor": (0.01, 10.0),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Brakes:
    stop_tokens: tuple[int, ...] | None = None
    """None leaves the choice to the model's files, which engines read differently."""
    stop: tuple[str, ...] = ()
    max_tokens: int = DEFAULT_MAX_TOKENS
    eos_bias: float = 0.0
    """Added to the stop tokens' logits, before any other setting."""

    def __post_init__(self) -> None:
        check_brakes(self.stop_tokens or (), self.stop, self.max_tokens, self.eos_bias)
        object.__setattr__(self, "eos_bias", float(self.eos_bias))


def check_brakes(
    stop_tokens: tuple[object, ...], stop: tuple[str, ...], max_tokens: int, eos_bias: float = 0.0
) -> None:
    check_whole("max_tokens", max_tokens, 1, MOST_TOKENS)
    check_number("eos_bias", eos_bias, -LARGEST_BIAS, LARGEST_BIAS)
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
    frequency_penalty: float = 0.0
    """Taken off a token's logit for each time that it is in the output so far."""
    presence_penalty: float = 0.0
    """Taken off once, if it is there at all."""
    length_penalty_start: int = 0
    length_penalty_factor: float = 1.0
    """These two are transformers' `exponential_decay_length_penalty`."""

    def __post_init__(self) -> None:
        for name, (low, high) in SAMPLING_RANGES.items():
            if (value := getattr(self, name)) is None and name == "seed":
                continue
            check_whole(name, value, low, int(high)) if isinstance(low, int) else check_number(name, value, low, high)

    @property
    def greedy(self) -> bool:
        # vLLM's threshold. Dividing float32 scores by much less than this overflows.
        return self.temperature < 1e-5

    @property
    def counts_tokens(self) -> bool:
        """Whether a frequency or presence penalty is on."""
        return bool(self.frequency_penalty or self.presence_penalty)

    @property
    def has_penalty(self) -> bool:
        """Whether a token's score depends on its having come before."""
        return self.counts_tokens or self.repetition_penalty != 1

    @property
    def exponential_decay_length_penalty(self) -> tuple[int, float] | None:
        factor = float(self.length_penalty_factor)
        return None if factor == 1 else (int(self.length_penalty_start), factor)


def length_penalty_settings(pair: Any) -> dict[str, Any]:
    """transformers' `exponential_decay_length_penalty` as two sampling settings."""
    if len(values := several(pair)) != 2:
        raise InspectorError("exponential_decay_length_penalty must be a start and a factor, such as (16, 1.05).")
    return {"length_penalty_start": values[0], "length_penalty_factor": values[1]}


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
