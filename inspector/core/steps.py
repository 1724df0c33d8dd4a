"""One step of generation: the token that came, what else could have, and how close stopping was."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from inspector.core.tokens import Token, token_texts

Setting = Literal["repetition_penalty", "min_tokens", "forced_bos", "suppress_tokens", "ban", "top_k", "top_p", "min_p"]


@dataclass(frozen=True, slots=True)
class Alternative:
    token_id: int
    text: str
    score: float
    """The raw logit."""
    logprob: float

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass(frozen=True, slots=True)
class StopScore:
    rank: int
    """1 + the number of tokens in the whole vocabulary with a strictly higher raw score."""
    logprob: float
    sampled: float | None = None
    """Its probability after the sampler has acted."""
    held_by: Setting | None = None
    """The setting that removed it, or else the one that lowered its score."""

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass(frozen=True, slots=True, kw_only=True)
class Step(Token):
    """Scores are the model's raw ones, and None where they are unknown."""

    logprob: float | None = None
    entropy: float | None = None
    top: tuple[Alternative, ...] = ()
    stops: dict[int, StopScore] = field(default_factory=dict)
    forced: bool = False
    eos_banned: bool = False

    # Derived by `in_context` from the neighbouring steps and the stop tokens in force.
    text: str = ""
    offset: int = 0
    eos_rank: int | None = None
    eos_logprob: float | None = None
    eos_sampled: float | None = None

    @property
    def probability(self) -> float | None:
        return None if self.logprob is None else math.exp(self.logprob)

    @property
    def eos_probability(self) -> float | None:
        return None if self.eos_logprob is None else math.exp(self.eos_logprob)

    def score_of(self, token_id: int) -> StopScore | None:
        """Known for every candidate stop token, and for any other token that made the top-k."""
        if token_id in self.stops:
            return self.stops[token_id]
        for entry in self.top:
            if entry.token_id == token_id:
                return StopScore(1 + sum(other.score > entry.score for other in self.top), entry.logprob)
        return None

    def eos(self, stop_ids: Collection[int]) -> tuple[int | None, float | None, float | None]:
        """The best rank of these tokens, and their summed raw log-probability and sampled probability."""
        known = [score for token_id in stop_ids if (score := self.score_of(token_id))]
        if not known:
            return None, None, None
        rank = min(score.rank for score in known)
        if len(known) < len(stop_ids):
            # The unscored ones are outside the top-k, so they cannot beat one that is inside it.
            return (rank if rank <= len(self.top) else None), None, None
        chances = [score.sampled for score in known if score.sampled is not None]
        sampled = min(1.0, sum(chances)) if len(chances) == len(known) else None
        return rank, _log_sum([score.logprob for score in known]), sampled


def in_context(steps: Sequence[Step], stop_ids: Collection[int]) -> tuple[Step, ...]:
    """The steps with their derived fields filled in. Those that are already right are reused."""
    placed, offset = [], 0
    for step, text in zip(steps, token_texts(steps), strict=True):
        eos = rank, logprob, sampled = step.eos(stop_ids)
        if (step.text, step.offset, step.eos_rank, step.eos_logprob, step.eos_sampled) != (text, offset, *eos):
            step = replace(step, text=text, offset=offset, eos_rank=rank, eos_logprob=logprob, eos_sampled=sampled)
        placed.append(step)
        offset += len(text)
    return tuple(placed)


def _log_sum(logprobs: list[float]) -> float:
    best = max(logprobs)
    if best == -math.inf:
        return best
    return min(0.0, best + math.log(sum(math.exp(logprob - best) for logprob in logprobs)))
