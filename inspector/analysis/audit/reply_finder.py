"""Finding each reply in a chat's ids by the header that its template writes, even if every token is learned."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise

from inspector.analysis.audit.labelled_example import IGNORE_INDEX
from inspector.analysis.audit.template_slots import TemplateSlots, closes_earlier_turns_apart
from inspector.tokenizing.chat_template import TemplateRefusedError
from inspector.tokenizing.vocabulary import Vocabulary


class ReplyFinder:
    def __init__(self, vocabulary: Vocabulary, stop_ids: set[int]) -> None:
        self._token, self._stop_ids = vocabulary.token, stop_ids
        try:
            slots = TemplateSlots.of(vocabulary)
        except TemplateRefusedError:
            slots = TemplateSlots()
        before_question = slots.between_turns.encode()
        for stop_id in stop_ids:
            before_question = before_question.rpartition(self._token(stop_id).bytes or b"\0")[2]
        self._reply_header, self._question_header = _pattern(slots.before_reply.encode()), _pattern(before_question)
        self._judges_last_only = closes_earlier_turns_apart(slots, vocabulary, stop_ids)

    def turn_ends(self, ids: list[int], labels: list[int]) -> list[int | None]:
        """The stop token of each reply that is learned, None where it has none. Empty if there is no such reply."""
        pieces = [self._token(token_id).bytes for token_id in ids]
        text, offsets = b"".join(pieces), list(accumulate(map(len, pieces), initial=0))
        starts = [match.end() for match in self._reply_header.finditer(text)]
        ends: list[int | None] = []
        for start, following in pairwise([*starts, len(text)]):
            question = self._question_header.search(text, start, following)
            first = bisect_right(offsets, start) - 1
            last = bisect_left(offsets, question.start() if question else following)
            stop = next((n for n in range(first, last) if ids[n] in self._stop_ids), None)
            is_learned = any(label != IGNORE_INDEX for label in labels[first : last if stop is None else stop + 1])
            if is_learned and not (stop is None and question and self._judges_last_only):
                ends.append(stop)
        return ends


def _pattern(header: bytes) -> re.Pattern[bytes]:
    """Tokenizers add and swallow spaces around special tokens. A blank header matches nothing."""
    return re.compile(rb"\s*".join(map(re.escape, header.split())) or b"(?!)")
