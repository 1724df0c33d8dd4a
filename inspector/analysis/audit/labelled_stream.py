"""Auditing tokens that already have their labels: a live trainer's batches, or pre-tokenised rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from inspector.analysis.audit.audit_report import Audit, RowCounter
from inspector.analysis.audit.audit_request import AuditRequest
from inspector.analysis.audit.labelled_example import IGNORE_INDEX, Example, judged
from inspector.analysis.audit.row_formats import Shape
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings.finding import Finding
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.result import Status

_SHAPE = Shape("a trainer's batches", {"input_ids": "input_ids", "labels": "labels"})


class Labelled(NamedTuple):
    """One sequence of a batch, without its padding. Labels are not shifted."""

    ids: list[int]
    labels: list[int]
    position_ids: Sequence[int] | None = None
    """If it is packed: each example starts where these return to 0."""


def audit_labelled(
    sequences: Iterable[Labelled],
    vocabulary: Vocabulary,
    request: AuditRequest,
    *,
    remarks: Iterable[Finding] = (),
    caveat: str = "",
    progress: Progress = silent,
) -> Audit:
    """`request.preset` is `trainer_presets.LIVE`. An example of `request.max_length` tokens with no end counts as cut.

    With `request.packing` of "wrapped" or "bfd_split", its end is taken to be in another sequence instead.
    `remarks` is read after `sequences`. If cancelled, the examples so far are returned with that status.
    """
    reader, counter, status = LabelReader(vocabulary), RowCounter(), Status.WHOLE
    try:
        for index, (ids, labels) in enumerate(part for sequence in sequences for part in _unpacked(sequence)):
            if index % 100 == 0:
                progress(f"Audited {count(index, 'example')}", None)
            is_full = len(ids) >= request.max_length
            goes_on = is_full and request.recipe.splits_rows
            ends = reader.turn_ends(ids, labels, goes_on)
            if ends or not goes_on:
                counter.add(index, f"example {index + 1}", _example(ids, labels, ends, is_full))
    except KeyboardInterrupt:
        status = Status.CANCELLED
    result = counter.audit(request, _SHAPE, None, status, remarks=remarks, caveat=caveat)
    if not result.rows:
        raise KeyboardInterrupt if status is Status.CANCELLED else InspectorError("The trainer gave no example's end.")
    return result


def _example(ids: list[int], labels: list[int], ends: list[int | None], is_full: bool) -> Example:
    example = judged(ids, labels, ends, len(ids))
    if is_full and (not ends or ends[-1] is None):
        example.status = "truncated"
    return example


def _unpacked(sequence: Labelled) -> Iterator[tuple[list[int], list[int]]]:
    starts = [n for n, position in enumerate(sequence.position_ids or ()) if n and position == 0]
    for start, end in pairwise([0, *starts, len(sequence.ids)]):
        yield sequence.ids[start:end], sequence.labels[start:end]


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
