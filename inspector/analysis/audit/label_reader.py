"""The turns of a pre-tokenised row."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from inspector.analysis.audit.labelled_example import IGNORE_INDEX
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary


class LabelReader:
    """Finds the turns in ids and labels alone: each stretch of learned text should end with a stop token."""

    def __init__(self, vocabulary: Vocabulary, eos_id: int | None = None) -> None:
        self._token = vocabulary.token
        self._stops = {*turn_end_ids(vocabulary), vocabulary.tokenizer.eos_token_id, eos_id}

    def turn_ends(self, ids: list[int], labels: Sequence[int], goes_on: bool = False) -> list[int | None]:
        """`goes_on` says that the last turn may end in another sequence."""
        spans, start = [], 0
        for is_learned, run in groupby(labels, lambda label: label != IGNORE_INDEX):
            end = start + len(list(run))
            if is_learned and any(self._is_text(token_id) for token_id in ids[start:end]):
                spans.append((start, end))
            start = end
        ends: list[int | None] = []
        for (start, end), (following, _) in pairwise([*spans, (len(ids), len(ids))]):
            last_text = next(n for n in range(end - 1, start - 1, -1) if self._is_text(ids[n]))
            stop = next((n for n in range(last_text, following) if ids[n] in self._stops), None)
            if stop is not None:
                # After masked text, a stop token closes someone else's turn, unless the turn's own end is learned.
                is_own = labels[stop] != IGNORE_INDEX or not any(map(self._is_text, ids[end:stop]))
                ends.append(stop if is_own or following == len(ids) else None)
            elif following == len(ids):
                inside = [n for n in range(start, end) if ids[n] in self._stops]
                ends += inside[-1:] if goes_on else [None]
        if not spans:  # nothing but a stop token may be learned, or nothing at all
            ends += [n for n, token_id in enumerate(ids) if token_id in self._stops][-1:]
        return ends

    def _is_text(self, token_id: int) -> bool:
        token = self._token(token_id)
        return token_id not in self._stops and not token.special and bool(token.bytes.strip())
