"""Prompt-lookup speculative decoding: at batch size 1 a step is memory-bound, so checking a draft is nearly free.

A draft never decides a token: every step is still sampled from the model's own logits.
"""

from collections.abc import Callable

from torch import Tensor

from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.trace.recording import Recording

RecordSteps = Callable[[Tensor, Tensor, list[Recording]], None]
"""Takes the ids so far, the next logits and the rows. Samples a step for each row and adds it."""

_NGRAM = 3
_SHORTEST_DRAFT, _LONGEST_DRAFT = 3, 31


class Speculator:
    """Serves one batch, once a single row of it is left."""

    def __init__(self, decoder: FastDecoder, record: RecordSteps) -> None:
        self._decoder, self._record = decoder, record
        self._ids: list[int] = []
        """The row's prompt and steps."""
        self._position_after: dict[tuple[int, ...], int] = {}
        """Where the token is that last followed each n-gram."""
        self._draft_length = _SHORTEST_DRAFT

    def advance(self, rows: list[Recording]) -> bool:
        """Verify a draft in one pass, keeping the steps up to the first mismatch. False if there is no draft."""
        if len(rows) > 1:
            return False
        (row,), decoder = rows, self._decoder
        self._index(row)
        draft = self._draft(min(self._draft_length, row.most_to_come - 1))
        if not draft or not decoder.can_rewind(ahead=1 + len(draft)):
            return False
        logits = decoder.feed([[self._ids[-1], *draft]], logits_to_keep=1 + len(draft))
        for position, drafted in enumerate([*draft, None]):
            self._record(decoder.ids[:, : decoder.prompt_width + len(row.steps)], logits[:, position], rows)
            if row.done or row.steps[-1].token_id != drafted:
                break
        all_accepted = drafted is None
        self._draft_length = min(2 * self._draft_length + 1, _LONGEST_DRAFT) if all_accepted else _SHORTEST_DRAFT
        decoder.rewind(len(row.steps) - 1)
        return True

    def _index(self, row: Recording) -> None:
        """Take in the tokens that are new since the last call."""
        ids, known = self._ids, len(self._ids)
        if not ids:
            ids += row.start.prompt.ids
        ids += (step.token_id for step in row.steps[len(ids) - len(row.start.prompt.tokens) :])
        for position in range(max(known, _NGRAM), len(ids)):
            self._position_after[tuple(ids[position - _NGRAM : position])] = position

    def _draft(self, length: int) -> list[int]:
        """What followed the latest n-gram when it last occurred, repeated if that is too short."""
        ids = self._ids
        source = self._position_after.get(tuple(ids[-_NGRAM:]))
        return [] if source is None else [ids[source + n % (len(ids) - source)] for n in range(length)]
