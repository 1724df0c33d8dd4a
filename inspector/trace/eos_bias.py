"""What a recorded step would have taken under another bias on the stop tokens, as far as its scores tell."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import exp, inf, log
from typing import NamedTuple

from inspector.trace.settings import Sampling
from inspector.trace.steps import Step
from inspector.trace.tokens import Token

_NEAR_TIE = 1e-4  # float32 rounding could decide anything closer
_MASKS = ("min_tokens", "ban", "suppress_tokens", "forced_bos")


class Bias(NamedTuple):
    ids: Collection[int]
    amount: float

    def on(self, token_id: int) -> float:
        return self.amount if token_id in self.ids else 0.0

    def acts_as(self, other: "Bias") -> bool:
        return self.amount == other.amount and (not self.amount or set(self.ids) == set(other.ids))


@dataclass(frozen=True, slots=True, kw_only=True)
class Displaced:
    """What a replayed bias took out of a trace, so that another bias can bring it back."""

    eos_bias: float
    """The bias that the model ran with."""
    kept: int
    """How many steps came out the same. `steps` followed them."""
    steps: tuple[Step, ...]
    remark: str | None = None
    reported_reason: str | None = None


class _Range(NamedTuple):
    low: float
    high: float


_UNKNOWN = _Range(-inf, inf)


class BiasReplay:
    """Follows the sampler's order: the bias, the repetition penalty, the other penalties, then the masks."""

    def __init__(
        self,
        steps: Sequence[Step],
        recorded: Bias,
        sampling: Sampling,
        prompt_ids: Collection[int] | None,
        obstacle: str | None,
    ) -> None:
        """`prompt_ids` are those that the repetition penalty counts, if known."""
        self.steps, self._recorded, self._sampling, self._prompt_ids = steps, recorded, sampling, prompt_ids
        self.obstacle = obstacle
        """Why the scores do not decide the token, if they do not."""
        self._places: dict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            self._places[step.token_id].append(index)

    def steps_under(self, bias: Bias, stop_tokens: dict[int, Token]) -> tuple[tuple[Step, ...], int]:
        """The steps that are certain, and how many of them keep their token. Any other is a stop token."""
        steps = []
        for index, step in enumerate(self.steps):
            winner = self.winner(index, bias)
            if winner != step.token_id:
                if winner is not None and winner in stop_tokens:
                    steps.append(_taking(with_blame(step, bias), stop_tokens[winner]))
                return tuple(steps), index
            steps.append(with_blame(step, bias))
        return tuple(steps), len(steps)

    def winner(self, index: int, bias: Bias) -> int | None:
        """The token of this step, given the same steps before it. None if the trace cannot tell."""
        step, old, sampling = self.steps[index], self._recorded, self._sampling
        chosen = step.token_id
        changes = {n: bias.on(n) - old.on(n) for n in (*old.ids, *bias.ids) if not self._is_masked(index, n)}
        if not any(changes.values()) or (step.forced and sampling.greedy):
            return chosen
        if self.obstacle:
            return None
        if sampling.length_penalty_factor != 1 and index > sampling.length_penalty_start:
            return None  # it scales the score's absolute value, so a push can act either way
        own = changes.pop(chosen, 0.0)
        # A token that lost, and gains no more than the chosen one, loses again. A repetition penalty scales gains.
        enough = own if sampling.repetition_penalty == 1 else 0.0 if own >= 0 else -inf
        scores = {n: self._score(index, n, bias) for n, change in changes.items() if change > enough}
        if not scores and own >= 0:
            return chosen
        scores[chosen] = self._score(index, chosen, bias)
        best = max(scores, key=lambda n: scores[n].low)
        rivals = [score.high for n, score in scores.items() if n != best]
        if own < 0:
            rivals.append(self._best_of_the_rest(step, {chosen, *changes}))
        if scores[best].low - _NEAR_TIE <= max(rivals):
            return None
        if best != chosen and self._score(index, best, old).low > self._score(index, chosen, old).high + _NEAR_TIE:
            return None  # it would have won already, so something unrecorded held it back
        return best

    def _is_masked(self, index: int, token_id: int) -> bool:
        step = self.steps[index]
        if token_id in self._recorded.ids and (step.eos_banned or index < self._sampling.min_tokens):
            return True
        if token_id in step.stops:
            return step.stops[token_id].held_by in _MASKS
        return any(score.held_by == "forced_bos" for score in step.stops.values())

    def _score(self, index: int, token_id: int, bias: Bias) -> _Range:
        """After the bias and the penalties, on the scale of the step's log probabilities."""
        step, sampling = self.steps[index], self._sampling
        low, high = (it + bias.on(token_id) for it in _logprob(step, token_id))
        uses = bisect_left(self._places.get(token_id, ()), index)
        penalty = sampling.repetition_penalty
        if penalty != 1 and (uses or self._prompt_ids is None or token_id in self._prompt_ids):
            # The penalty acts on the logit itself, which only the top scores give.
            shift = next((it.score - it.logprob for it in step.top if it.score is not None), None)
            if shift is None or self._prompt_ids is None:
                return _UNKNOWN
            logits = (low + shift, high + shift)
            low, high = ((it * penalty if it < 0 else it / penalty) - shift for it in logits)
        cost = uses * sampling.frequency_penalty + (sampling.presence_penalty if uses else 0.0)
        return _Range(low - cost, high - cost)

    def _best_of_the_rest(self, step: Step, others: set[int]) -> float:
        """An upper bound on the score of every token but these."""
        sampling = self._sampling
        if sampling.repetition_penalty < 1 or min(sampling.frequency_penalty, sampling.presence_penalty) < 0:
            return inf
        listed = next((it.logprob for it in step.top if it.token_id not in others), 0.0)
        remaining = 1 - sum(exp(_logprob(step, token_id).low) for token_id in others)
        return min(listed, log(max(remaining, 0.0) + _NEAR_TIE))


def with_blame(step: Step, bias: Bias) -> Step:
    """The step with `held_by` as the sampler would have set it under this bias."""
    changed = {
        token_id: replace(score, held_by=None if score.held_by else "eos_bias")
        for token_id, score in step.stops.items()
        if score.held_by == (None if bias.on(token_id) < 0 else "eos_bias")
    }
    return replace(step, stops=step.stops | changed) if changed else step


def _logprob(step: Step, token_id: int) -> _Range:
    if token_id == step.token_id and step.logprob is not None:
        return _Range(step.logprob, step.logprob)
    score = step.score_of(token_id)
    if score.logprob is not None:
        return _Range(score.logprob, score.logprob)
    if score.ceiling is not None:
        return _Range(-inf, score.ceiling)
    ahead = step.top[: score.below]
    return _Range(-inf, ahead[-1].logprob) if ahead else _UNKNOWN


def _taking(step: Step, token: Token) -> Step:
    stops = {
        n: it if it.sampled is None else replace(it, sampled=float(n == token.token_id)) for n, it in step.stops.items()
    }
    return Step(
        token_id=token.token_id,
        bytes=token.bytes,
        special=token.special,
        fallback=token.fallback,
        logprob=step.score_of(token.token_id).logprob,
        entropy=step.entropy,
        top=step.top,
        stops=stops,
    )
