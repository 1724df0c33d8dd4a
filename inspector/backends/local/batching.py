"""Which rows go through the model together."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from inspector.backends.local.decoder import bytes_per_token, input_device
from inspector.backends.local.memory import free_memory
from inspector.backends.local.model_quirks import UNBATCHED
from inspector.trace.recording import Recording

_MOST_ROWS = {"cpu": 64}
_MOST_ROWS_ON_ACCELERATORS = 256
_MOST_PREFILL_TOKENS = 8_192
_MEMORY_SHARE = 0.25
_LOGIT_COPIES = 8  # that sampling and scoring hold at once


class Context(NamedTuple):
    """The tokens that a row starts from."""

    prompt: tuple[int, ...]
    generated: tuple[int, ...]


def batches(
    rows: Sequence[Recording], model: Any, shared_prefix: Callable[[list[list[int]]], int]
) -> Iterator[list[Recording]]:
    """Rows with the same settings, similar in length after their shared prefix, as many as memory allows."""
    groups: dict[object, list[Recording]] = defaultdict(list)
    # Without position ids, padding on the left would move every position of a shorter prompt.
    can_pad = model.config.is_encoder_decoder or "position_ids" in inspect.signature(model.forward).parameters
    for row in sorted(rows, key=_prompt_length):
        trace = row.start
        settings = (replace(trace.sampling, seed=None), trace.candidates, trace.masked, trace.alternatives)
        groups[settings, trace.brakes.eos_bias, len(row.steps), can_pad or _prompt_length(row)].append(row)
    for group in groups.values():
        batch: list[Recording] = []
        shared = shared_prefix([it.ids for it in {id(row.start.prompt): row.start.prompt for row in group}.values()])
        for row in group:
            if batch and not _fits([*batch, row], model, shared):
                yield batch
                batch = []
            batch.append(row)
        yield batch


def distinct_contexts(rows: Sequence[Recording]) -> tuple[list[Context], list[int]]:
    """Each context once, so that the samples of a prompt share its prefill, and the index of each row's."""
    contexts = [Context(tuple(row.start.prompt.ids), tuple(row.ids)) for row in rows]
    indexes = {context: index for index, context in enumerate(dict.fromkeys(contexts))}
    return list(indexes), [indexes[context] for context in contexts]


def unfinished_rows(rows: Sequence[Recording]) -> list[int]:
    """Their indexes. The last ones fill the gaps that finished rows leave, so that few move in the KV cache."""
    unfinished = [index for index, row in enumerate(rows) if not row.done]
    count = len(unfinished)
    return [unfinished.pop() if rows[index].done else index for index in range(count)]


def _fits(batch: list[Recording], model: Any, shared: int) -> bool:
    if model.config.model_type in UNBATCHED:
        return False
    widest, device = batch[-1].start, input_device(model)
    width = _prompt_length(batch[-1])
    distinct = 1 + sum(a.start.prompt is not b.start.prompt for a, b in pairwise(batch))
    if len(batch) > _MOST_ROWS.get(device.type, _MOST_ROWS_ON_ACCELERATORS):
        return False
    if distinct > 1 and (
        distinct * (width - shared) > _MOST_PREFILL_TOKENS or width > 3 * _prompt_length(batch[0]) + 64
    ):
        return False
    length = min(width + widest.brakes.max_tokens, widest.model.context_size or 2**31)
    per_row = 2 * length * bytes_per_token(model) + _LOGIT_COPIES * 4 * widest.model.id_limit
    return len(batch) * per_row <= _MEMORY_SHARE * free_memory(device)


def _prompt_length(row: Recording) -> int:
    return len(row.start.prompt.tokens)
