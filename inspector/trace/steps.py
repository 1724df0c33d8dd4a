"""One step of generation: the token that came, what else could have, and how close stopping was."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from inspector.trace.part_markers import Part
from inspector.trace.tokens import Token, token_texts

Setting = Literal[
    "eos_bias",
    "repetition_penalty",
    "frequency_penalty",
    "presence_penalty",
    "length_penalty_factor",
    "min_tokens",
    "forced_bos",
    "suppress_tokens",
    "ban",
    "top_k",
    "top_p",
    "min_p",
]


@dataclass(frozen=True, slots=True)
class Alternative:
    token_id: int
    text: str
    score: float | None
    """The raw logit, which servers do not give."""
    logprob: float

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass(frozen=True, slots=True)
class StopScore:
    rank: int | None
    """1 + the number of tokens in the whole vocabulary with a strictly higher raw score."""
    logprob: float | None
    sampled: float | None = None
    """Its probability after the sampler has acted."""
    held_by: Setting | None = None
    """The setting that removed it, or else the one that lowered its score."""
    below: int = 0
    """When the rank is unknown: it is not among this many best tokens."""
    ceiling: float | None = field(default=None, compare=False)
    """When the log probability is unknown: that of the last of those tokens."""

    @property
    def probability(self) -> float | None:
        return None if self.logprob is None else math.exp(self.logprob)


@dataclass(frozen=True, slots=True)
class CallDelta:
    """A piece of a tool call, which a server sends apart from the text."""

    index: int
    name: str | None
    arguments: str


class Eos(NamedTuple):
    """Several stop tokens as one: their best rank, and their summed probability."""

    rank: int | None = None
    logprob: float | None = None
    sampled: float | None = None
    below: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Step(Token):
    """Scores are the model's raw ones, and None where they are unknown."""

    logprob: float | None = None
    entropy: float | None = None
    top: tuple[Alternative, ...] = ()
    stops: dict[int, StopScore] = field(default_factory=dict)
    forced: bool = False
    eos_banned: bool = False
    part: Part | None = None
    """Set where a server's fields say that this step is reasoning or a tool call. Otherwise the text tells."""
    calls: tuple[CallDelta, ...] = ()

    # Derived by `in_context` from the neighbouring steps and the stop tokens in force.
    text: str = ""
    offset: int = 0
    eos_rank: int | None = None
    eos_logprob: float | None = None
    eos_sampled: float | None = None
    eos_below: int = 0

    @property
    def probability(self) -> float | None:
        return None if self.logprob is None else math.exp(self.logprob)

    @property
    def eos_probability(self) -> float | None:
        return None if self.eos_logprob is None else math.exp(self.eos_logprob)

    @property
    def eos_place(self) -> str:
        """EOS's rank in words, claiming no more than is known."""
        if self.eos_rank:
            return f"rank {self.eos_rank:,}"
        return f"below rank {self.eos_below:,}" if self.eos_below else "rank unknown"

    def rank_of(self, entry: Alternative) -> int:
        if entry.score is None:
            return 1 + sum(other.logprob > entry.logprob for other in self.top)
        return 1 + sum(other.score is not None and other.score > entry.score for other in self.top)

    def score_of(self, token_id: int) -> StopScore:
        """Recorded for every candidate stop token. Of any other, the top-k tells what it can."""
        if token_id in self.stops:
            return self.stops[token_id]
        for entry in self.top:
            if entry.token_id == token_id:
                return StopScore(self.rank_of(entry), entry.logprob)
        has_real_ids = token_id >= 0 and all(entry.token_id >= 0 for entry in self.top)
        return StopScore(None, None, below=len(self.top) if has_real_ids else 0)

    def eos(self, stop_ids: Collection[int]) -> Eos:
        if not (scores := [self.score_of(token_id) for token_id in stop_ids]):
            return Eos()
        rank = min((score.rank for score in scores if score.rank), default=None)
        floor = min((score.below for score in scores if score.rank is None), default=None)
        if floor is not None and rank is not None and rank > floor:
            rank = None  # one whose rank is unknown may beat it
        logprobs = [score.logprob for score in scores if score.logprob is not None]
        chances = [score.sampled for score in scores if score.sampled is not None]
        return Eos(
            rank,
            _log_sum(logprobs) if len(logprobs) == len(scores) else None,
            min(1.0, sum(chances)) if len(chances) == len(scores) else None,
            0 if rank or floor is None else floor,
        )


def in_context(steps: Sequence[Step], stop_ids: Collection[int]) -> tuple[Step, ...]:
    """The steps with their derived fields filled in. Those that are already right are reused."""
    placed, offset = [], 0
    for step, text in zip(steps, token_texts(steps), strict=True):
        eos = step.eos(stop_ids)
        derived = (step.text, step.offset, step.eos_rank, step.eos_logprob, step.eos_sampled, step.eos_below)
        if derived != (text, offset, *eos):
            step = replace(
                step,
                text=text,
                offset=offset,
                eos_rank=eos.rank,
                eos_logprob=eos.logprob,
                eos_sampled=eos.sampled,
                eos_below=eos.below,
            )
        placed.append(step)
        offset += len(text)
    return tuple(placed)


def _log_sum(logprobs: list[float]) -> float:
    best = max(logprobs)
    if best == -math.inf:
        return best
    return min(0.0, best + math.log(sum(math.exp(logprob - best) for logprob in logprobs)))
