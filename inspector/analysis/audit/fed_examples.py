"""Judging a live trainer's sequences. They are already cut or packed, so how must be told from all of them together."""

from dataclasses import replace
from typing import NamedTuple

from inspector.analysis.audit.label_reader import LabelReader
from inspector.analysis.audit.labelled_example import IGNORE_INDEX, Example, judged
from inspector.analysis.audit.reply_finder import ReplyFinder
from inspector.backends.local.trainer_batches import FedSequence
from inspector.common.wording import count
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary

_FULL_BLOCKS = 0.9  # packing leaves a short block at the end of each chunk of the dataset


class _Reading(NamedTuple):
    length: int
    has_text: bool
    is_open: bool
    """Text follows its last turn end, or it has none."""
    whole: Example
    as_block: Example | None
    """If its last turn goes on in another sequence. None if it then shows no turn's end."""


class Judgement(NamedTuple):
    examples: dict[int, Example]
    """By their sequence's index."""
    cut_at: int | None
    is_blocks: bool
    remarks: list[Finding]


class FedExamples:
    """Keeps a few numbers for each sequence, and none of its tokens."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._stop_ids = {*turn_end_ids(vocabulary), vocabulary.tokenizer.eos_token_id} - {None}
        self._replies, self._spans = ReplyFinder(vocabulary, self._stop_ids), LabelReader(vocabulary)
        self._readings: list[_Reading] = []
        self._first_ids: set[int] = set()
        self.masks_pad_id = False
        """Whether a masked stop token was the pad token too."""

    def __len__(self) -> int:
        return len(self._readings)

    @property
    def longest(self) -> int:
        return max((reading.length for reading in self._readings), default=0)

    def add(self, sequence: FedSequence) -> None:
        labels = sequence.labels
        ids = [it if label == IGNORE_INDEX else label for it, label in zip(*sequence, strict=True)]
        is_learned = any(label != IGNORE_INDEX for label in labels)
        replies = self._replies.turn_ends(ids, labels)
        ends = replies or self._spans.turn_ends(ids, labels)
        last = ends[-1] if ends else None
        is_open = last is None or not is_learned or any(map(self._is_text, ids[last + 1 :]))
        inside = replies or self._spans.turn_ends(ids, labels, goes_on=True)
        inside = inside[:-1] if inside[-1:] == [None] else inside
        whole = _without_tokens(judged(ids, labels, ends, len(ids)))
        as_block = _without_tokens(judged(ids, labels, inside, len(ids))) if inside and is_learned else None
        if whole.status == "masked" and last is not None and ids[last] == self._vocabulary.tokenizer.pad_token_id:
            self.masks_pad_id = True
        self._first_ids.update(ids[:1])
        self._readings.append(_Reading(len(ids), any(map(self._is_text, ids)), is_open, whole, as_block))

    def judge(self, limit: int | None, *, splits_rows: bool, keeps_end: bool) -> Judgement:
        """`limit` is the maximum length in the trainer's settings, if it has one."""
        longest = self.longest
        if splits_rows:
            return Judgement(self._blocks(limit or longest), None, True, [])
        if limit is None and self._looks_packed(longest):
            title = "The sequences look like blocks cut from one long text."
            evidence = (
                f"They have {longest:,} tokens each, and stop tokens inside them. "
                "So the end of a block was not judged, and a text with no stop token cannot be seen."
            )
            remark = Finding.of(rules.TRAINER_UNKNOWN, title, evidence, "Audit the file to judge each text.")
            return Judgement(self._blocks(longest), None, True, [remark])
        examples = {index: reading.whole for index, reading in enumerate(self._readings)}
        full = [index for index, it in enumerate(self._readings) if it.length == longest and it.is_open]
        shorter = {it.whole.status for it in self._readings if it.length < longest}
        remarks = []
        if keeps_end or longest != limit:
            # Without a known limit, only the absence of an end from none but the longest points to a cut.
            full = [index for index in full if examples[index].status == "missing" and not examples[index].earlier]
            if keeps_end or not full or "missing" in shorter or (limit and not shorter):
                return Judgement(examples, None, False, [])
            remarks.append(_unknown_limit(len(full), longest))
        for index in full:
            examples[index] = replace(examples[index], status="truncated", earlier=False)
        return Judgement(examples, longest, False, remarks)

    def _looks_packed(self, longest: int) -> bool:
        """Chats that are all cut short have stop tokens inside them too, but they all start alike."""
        full = [reading for reading in self._readings if reading.length == longest]
        has_inner_stop = any(reading.is_open and reading.as_block for reading in full)
        is_even = len(full) >= max(2, min(_FULL_BLOCKS * len(self), len(self) - 1))
        return is_even and has_inner_stop and len(self._first_ids) > 1

    def _blocks(self, size: int) -> dict[int, Example]:
        """A short block holds the end of a row, unless it is only what follows that row's stop token."""
        examples = {}
        for index, reading in enumerate(self._readings):
            if example := (reading.whole if reading.length < size and reading.has_text else reading.as_block):
                examples[index] = example
        return examples or {index: reading.whole for index, reading in enumerate(self._readings)}

    def _is_text(self, token_id: int) -> bool:
        token = self._vocabulary.token(token_id)
        return not token.special and token_id not in self._stop_ids and bool(token.bytes.strip())


def _without_tokens(example: Example) -> Example:
    return replace(example, ids=[], assistant_mask=None)


def _unknown_limit(examples: int, length: int) -> Finding:
    return Finding.of(
        rules.TRAINER_UNKNOWN,
        f"The audit cannot tell whether {count(examples, 'example')} lost a stop token or never had one.",
        f"Only the longest, of {length:,} tokens, have none, so they are counted as truncated. "
        "The trainer does not know at what length its rows were cut, if at all.",
        "Look at the maximum length with which the dataset was tokenized.",
    )
