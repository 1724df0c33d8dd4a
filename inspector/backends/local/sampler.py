"""From logits to a chosen token, with transformers' processors and in `generate()`'s order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import generation

from inspector.trace.recording import Recording
from inspector.trace.steps import Setting
from inspector.trace.trace import Trace

_BLOCK = 256
_MOST_GROWTH = 1e20

_Processor = Callable[[Tensor, Tensor], Tensor]
"""Takes the ids so far and the logits, and returns new logits."""


@dataclass(frozen=True, slots=True)
class SamplerOutput:
    """One entry per row. The last two hold, within each row, one per stop token candidate."""

    tokens: list[int]
    forced: list[bool]
    stop_probabilities: Sequence[Sequence[float | None]]
    """The probability of being sampled, after every setting."""
    held_by: Sequence[Sequence[Setting | None]]
    """The last setting that lowered the logit."""

    @classmethod
    def given(cls, tokens: list[int], row: Recording) -> "SamplerOutput":
        """Tokens that no sampler chose."""
        unknown = [[None] * len(row.start.candidates)] * len(tokens)
        return cls(tokens, [True] * len(tokens), unknown, unknown)


class Sampler:
    """Serves rows that share the settings of `trace`, apart from their seeds."""

    def __init__(
        self,
        trace: Trace,
        checkpoint_settings: Any,
        prompt_width: int,
        device: torch.device,
        top_p: Callable[[float], _Processor],
    ) -> None:
        self._greedy = trace.sampling.greedy
        self._stop_ids = [token.token_id for token in trace.candidates]
        self._ban = generation.SuppressTokensLogitsProcessor(trace.masked, device)
        self._masks = _masks(trace, checkpoint_settings, prompt_width, device)
        self._warpers = _warpers(trace, top_p)

    def sample(self, history: Tensor, logits: Tensor, rows: Sequence[Recording]) -> SamplerOutput:
        held_by: list[list[Setting | None]] = [[None] * len(self._stop_ids) for _ in rows]
        ban: list[tuple[Setting | None, Any]] = []
        if any(banned := [row.ban_eos for row in rows]):
            ban.append(("ban", _only_in_rows(banned, self._ban)))
        for setting, processor in (*self._masks, *ban, *self._warpers):
            before, logits = logits, processor(history, logits)
            if setting and logits is not before:
                for row, column in (logits[:, self._stop_ids] < before[:, self._stop_ids]).nonzero().tolist():
                    held_by[row][column] = setting
        if self._greedy:
            tokens = logits.argmax(dim=-1).tolist()
            stop_probabilities = [[float(token == stop_id) for stop_id in self._stop_ids] for token in tokens]
        else:
            probabilities = logits.softmax(dim=-1)
            tokens = _draw(probabilities, [(row.start.sampling.seed or 0, len(row.steps)) for row in rows])
            stop_probabilities = probabilities[:, self._stop_ids].tolist()
        forced = [row.force for row in rows]
        tokens = [token if force is None else force for token, force in zip(tokens, forced, strict=True)]
        return SamplerOutput(tokens, [force is not None for force in forced], stop_probabilities, held_by)


def _only_in_rows(chosen: list[bool], processor: _Processor) -> _Processor:
    def process(history: Tensor, logits: Tensor) -> Tensor:
        return torch.where(torch.tensor(chosen, device=logits.device)[:, None], processor(history, logits), logits)

    return process


def _masks(trace: Trace, checkpoint: Any, prompt_width: int, device: torch.device) -> list[tuple[Setting | None, Any]]:
    sampling, masks = trace.sampling, list[tuple[Setting | None, Any]]()
    if trace.brakes.eos_bias and trace.masked:
        masks.append(("eos_bias", _add_to(trace.masked, trace.brakes.eos_bias, device)))
    if sampling.repetition_penalty != 1:
        masks.append(
            ("repetition_penalty", generation.RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty)))
        )
    if sampling.frequency_penalty:
        masks.append(("frequency_penalty", _count_penalty(sampling.frequency_penalty, prompt_width, once=False)))
    if sampling.presence_penalty:
        masks.append(("presence_penalty", _count_penalty(sampling.presence_penalty, prompt_width, once=True)))
    if sampling.min_tokens and trace.masked:
        masks.append(("min_tokens", _suppress_until(trace.masked, prompt_width + sampling.min_tokens, device)))
    forces_first = checkpoint.forced_bos_token_id is not None and prompt_width == 1
    if forces_first:
        masks.append(("forced_bos", generation.ForcedBOSTokenLogitsProcessor(checkpoint.forced_bos_token_id)))
    if (decay := sampling.exponential_decay_length_penalty) and trace.masked:
        masks.append(("length_penalty_factor", _length_penalty(*decay, trace.masked, prompt_width)))
    if checkpoint.suppress_tokens:
        masks.append(("suppress_tokens", generation.SuppressTokensLogitsProcessor(checkpoint.suppress_tokens, device)))
    if at_start := checkpoint.begin_suppress_tokens:
        opening = generation.SuppressTokensAtBeginLogitsProcessor(at_start, prompt_width + forces_first, device)
        masks.append(("suppress_tokens", opening))
    return masks


def _add_to(ids: Sequence[int], amount: float, device: torch.device) -> _Processor:
    """As `sequence_bias` does for single tokens, without a tensor as wide as the vocabulary."""
    index = torch.tensor(ids, device=device)
    return lambda history, logits: logits.index_copy(-1, index, logits[:, index] + amount)


def _count_penalty(amount: float, prompt_width: int, once: bool) -> _Processor:
    """OpenAI's and vLLM's penalties, which count the output and not the prompt."""

    def process(history: Tensor, logits: Tensor) -> Tensor:
        output = history[:, prompt_width:].to(logits.device)
        counts = torch.zeros_like(logits).scatter_add_(-1, output, torch.ones_like(output, dtype=logits.dtype))
        return logits - amount * (counts.clamp(max=1) if once else counts)

    return process


def _length_penalty(start: int, factor: float, ids: Sequence[int], prompt_width: int) -> _Processor:
    """transformers' processor, which stops growing before it would overflow in steps past the ending."""
    processor = generation.ExponentialDecayLengthPenalty((start, factor), list(ids), prompt_width)
    longest = prompt_width + start + int(math.log(_MOST_GROWTH, factor)) if factor > 1 else None
    return lambda history, logits: processor(history[:, :longest], logits)


def _suppress_until(ids: Sequence[int], until: int, device: torch.device) -> _Processor:
    """Masks `ids` until the rows are `until` long. transformers' processor scans the vocabulary at every step."""
    index = torch.tensor(ids, device=device)
    return lambda history, logits: logits.index_fill(-1, index, -torch.inf) if history.shape[-1] < until else logits


def _warpers(trace: Trace, top_p: Callable[[float], _Processor]) -> list[tuple[Setting | None, Any]]:
    sampling, warpers = trace.sampling, list[tuple[Setting | None, Any]]()
    if sampling.greedy:
        return warpers
    if sampling.temperature != 1:  # never blamed for holding a token back, since it changes no rank
        warpers.append((None, generation.TemperatureLogitsWarper(float(sampling.temperature))))
    if sampling.top_k:
        warpers.append(("top_k", generation.TopKLogitsWarper(int(sampling.top_k))))
    if sampling.top_p < 1:
        warpers.append(("top_p", top_p(sampling.top_p)))
    if sampling.min_p:
        warpers.append(("min_p", generation.MinPLogitsWarper(sampling.min_p)))
    return warpers


def _draw(probabilities: Tensor, keys: list[tuple[int, int]]) -> list[int]:
    """One token per row, from random numbers that depend only on the row's (seed, step).

    This is the Gumbel-max trick: divide each probability by exponential noise, and take the largest. Unlike
    inverse-CDF sampling, it is not affected by rounding elsewhere in the vocabulary. Drawing a block of tokens
    first, and then a token within it, needs a few hundred random numbers instead of one per token.
    """
    rows, width = probabilities.shape
    blocks = torch.nn.functional.pad(probabilities, (0, -width % _BLOCK)).view(rows, -1, _BLOCK)
    count = blocks.shape[1]
    draws = np.stack([np.random.default_rng(key).standard_exponential(count + _BLOCK) for key in keys])
    noise = torch.from_numpy(draws).float().clamp(min=1e-30).to(probabilities.device)
    block = (blocks.sum(dim=-1) / noise[:, :count]).argmax(dim=-1)
    within = (blocks[torch.arange(rows, device=block.device), block] / noise[:, count:]).argmax(dim=-1)
    return (block * _BLOCK + within).tolist()
