"""From scores to a chosen token, with transformers' processors and in `generate()`'s order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import generation as hf

from inspector.trace.recording import Recording
from inspector.trace.steps import Setting
from inspector.trace.trace import Trace

_BLOCK = 256


@dataclass(frozen=True, slots=True)
class Choice:
    """One entry per row, and within it one per watched token."""

    tokens: list[int]
    forced: list[bool]
    chances: Sequence[Sequence[float | None]]
    held_by: Sequence[Sequence[Setting | None]]

    @classmethod
    def given(cls, tokens: list[int], row: Recording) -> "Choice":
        """Tokens that no sampler chose."""
        unknown = [[None] * len(row.start.candidates)] * len(tokens)
        return cls(tokens, [True] * len(tokens), unknown, unknown)


class Sampler:
    """Serves rows that share the settings of `trace`, apart from their seeds."""

    def __init__(self, trace: Trace, checkpoint_settings: Any, lead: int, device: torch.device) -> None:
        self._greedy = trace.sampling.greedy
        self._watched = [token.token_id for token in trace.candidates]
        self._ban = hf.SuppressTokensLogitsProcessor(trace.masked, device)
        self._masks = _masks(trace, checkpoint_settings, lead, device)
        self._warpers = _warpers(trace)

    def choose(self, history: Tensor, scores: Tensor, rows: Sequence[Recording]) -> Choice:
        held_by: list[list[Setting | None]] = [[None] * len(self._watched) for _ in rows]
        ban: list[tuple[Setting | None, Any]] = [("ban", self._ban)] if rows[0].ban_eos else []
        for setting, processor in (*self._masks, *ban, *self._warpers):
            before, scores = scores, processor(history, scores)
            if setting and scores is not before:
                for row, column in (scores[:, self._watched] < before[:, self._watched]).nonzero().tolist():
                    held_by[row][column] = setting
        if self._greedy:
            tokens = scores.argmax(dim=-1).tolist()
            chances = [[float(token == watched) for watched in self._watched] for token in tokens]
        else:
            probabilities = scores.softmax(dim=-1)
            tokens = _draw(probabilities, [(row.start.sampling.seed or 0, len(row.steps)) for row in rows])
            chances = probabilities[:, self._watched].tolist()
        tokens = [token if row.force is None else row.force for token, row in zip(tokens, rows, strict=True)]
        return Choice(tokens, [row.force is not None for row in rows], chances, held_by)


def _masks(trace: Trace, checkpoint: Any, lead: int, device: torch.device) -> list[tuple[Setting | None, Any]]:
    sampling, masks = trace.sampling, list[tuple[Setting | None, Any]]()
    if sampling.repetition_penalty != 1:
        masks.append(("repetition_penalty", hf.RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty))))
    if sampling.min_tokens and trace.masked:
        masks.append(("min_tokens", _forbidding(trace.masked, lead + sampling.min_tokens, device)))
    forces_first = checkpoint.forced_bos_token_id is not None and lead == 1
    if forces_first:
        masks.append(("forced_bos", hf.ForcedBOSTokenLogitsProcessor(checkpoint.forced_bos_token_id)))
    if checkpoint.suppress_tokens:
        masks.append(("suppress_tokens", hf.SuppressTokensLogitsProcessor(checkpoint.suppress_tokens, device)))
    if at_start := checkpoint.begin_suppress_tokens:
        opening = hf.SuppressTokensAtBeginLogitsProcessor(at_start, lead + forces_first, device)
        masks.append(("suppress_tokens", opening))
    return masks


def _forbidding(ids: Sequence[int], until: int, device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    """transformers' own searches the vocabulary for them on every step, even past `until`."""
    index = torch.tensor(ids, device=device)
    return lambda history, scores: scores.index_fill(-1, index, -torch.inf) if history.shape[-1] < until else scores


def _warpers(trace: Trace) -> list[tuple[Setting | None, Any]]:
    sampling, warpers = trace.sampling, list[tuple[Setting | None, Any]]()
    if sampling.greedy:
        return warpers
    if sampling.temperature != 1:  # unnamed, because it moves every score and no token's rank
        warpers.append((None, hf.TemperatureLogitsWarper(float(sampling.temperature))))
    if sampling.top_k:
        warpers.append(("top_k", hf.TopKLogitsWarper(int(sampling.top_k))))
    if sampling.top_p < 1:
        warpers.append(("top_p", hf.TopPLogitsWarper(sampling.top_p)))
    if sampling.min_p:
        warpers.append(("min_p", hf.MinPLogitsWarper(sampling.min_p)))
    return warpers


def _draw(probabilities: Tensor, keys: list[tuple[int, int]]) -> list[int]:
    """One token per row, from random numbers that depend only on the row's (seed, step).

    Each candidate's probability is divided by exponential noise and the largest wins. Unlike a walk along
    the cumulative sum, that is not moved by rounding elsewhere in the vocabulary. Racing blocks first and
    then the winner's tokens needs a few hundred random numbers instead of one per token.
    """
    rows, width = probabilities.shape
    blocks = torch.nn.functional.pad(probabilities, (0, -width % _BLOCK)).view(rows, -1, _BLOCK)
    count = blocks.shape[1]
    draws = np.stack([np.random.default_rng(key).standard_exponential(count + _BLOCK) for key in keys])
    noise = torch.from_numpy(draws).float().clamp(min=1e-30).to(probabilities.device)
    block = (blocks.sum(dim=-1) / noise[:, :count]).argmax(dim=-1)
    within = (blocks[torch.arange(rows, device=block.device), block] / noise[:, count:]).argmax(dim=-1)
    return (block * _BLOCK + within).tolist()
