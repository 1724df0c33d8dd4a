"""Whether a cut leaves an answer intact, and if not, whether the cut is to blame."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import regex

from inspector.analysis.suggest.outputs import Cut, Output
from inspector.common.errors import InspectorError, check_text, gist
from inspector.common.wording import quote

_LONGEST_PATTERN, _PATTERN_SECONDS = 2_000, 1
_MOST_REPEATS = 1_000_000
_MOST_PREFIXES = 2_000
_REPEAT = re.compile(r"\{(\d+)")
_PREFIX_END = re.compile(r"\w+|\S|\n")
_BEFORE_JSON = re.compile(r"(?:[^`]*?```\w*+)??\s*+(?=[\[{])")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True, kw_only=True)
class Criterion:
    """What an intact answer is. With neither field, it is one that keeps all of the model's own turn."""

    must_match: str | None = None
    expect_json: bool = False

    def __post_init__(self) -> None:
        if self.must_match is None:
            return
        if self.expect_json:
            raise InspectorError("Say what an intact answer is with either a pattern or JSON, not both.")
        check_text("The pattern", self.must_match, _LONGEST_PATTERN)
        if not self.must_match:
            raise InspectorError("The pattern is empty, so it would call every answer intact.")
        repeats = 1
        for least in _REPEAT.findall(self.must_match):  # the compiler writes these out, and has no timeout
            repeats *= max(1, int(least))
        if repeats > _MOST_REPEATS:
            raise InspectorError(f"The pattern's counted repeats multiply to more than {_MOST_REPEATS:,}.")
        try:
            regex.compile(self.must_match)
        except (regex.error, ValueError, OverflowError, RecursionError) as error:
            raise InspectorError(f"{quote(self.must_match)} is not a regular expression: {gist(error)}.") from None

    @property
    def description(self) -> str:
        if self.must_match:
            return f"matches {quote(self.must_match)}"
        if self.expect_json:
            return "is a JSON object or array, alone or in a code fence that ends the answer"
        return "keeps everything before the first invented turn, unheeded turn end or loop"


class JudgedOutput:
    def __init__(self, output: Output, criterion: Criterion) -> None:
        self.output = output
        self._criterion = Criterion() if output.calls_a_tool else criterion
        self._own_part = output.text[output.answer_start : output.own_end].rstrip()
        self._verdicts: dict[int, bool] = {}

    @cached_property
    def needed(self) -> int | None:
        """How many characters are enough to make it intact. None if no cut would."""
        output, answer = self.output, self.output.text[self.output.answer_start :]
        if self._criterion.expect_json:
            end = _json_end(answer)
        elif not self._criterion.must_match:
            end = len(self._own_part) if self._own_part or output.calls_a_tool else None
        elif self._passes(len(output.text)):
            end = len(self._own_part) if self._passes(output.answer_start + len(self._own_part)) else len(answer)
        else:  # an anchored pattern matches only once the rest is cut off
            ends = (found.end() for found in islice(_PREFIX_END.finditer(answer), _MOST_PREFIXES))
            end = next((it for it in ends if self._passes(output.answer_start + it)), None)
        return None if end is None else output.answer_start + end

    def is_intact(self, cut: Cut) -> bool:
        return self.needed is not None and not self._is_inside_part(cut) and self._passes(cut.characters)

    def is_damaged(self, cut: Cut) -> bool:
        """An answer that still runs on after the cut, as it did before, is not the cut's fault."""
        if self._is_inside_part(cut):
            return True
        if self.needed is None or self.is_intact(cut):
            return False
        return cut.characters < self.needed or self.is_intact(self.output.whole)

    def tokens_saved(self, cut: Cut) -> int:
        return 0 if self.needed is None else self.output.tokens - cut.tokens

    def _is_inside_part(self, cut: Cut) -> bool:
        protected = self.output.protected
        return cut.tokens < protected.tokens or cut.characters < protected.characters

    def _passes(self, characters: int) -> bool:
        if characters not in self._verdicts:
            self._verdicts[characters] = self._judge(self.output.text[self.output.answer_start : characters])
        return self._verdicts[characters]

    def _judge(self, answer: str) -> bool:
        if self._criterion.expect_json:
            end = _json_end(answer)
            return end is not None and answer[end:].strip() in (("", "```") if "```" in answer[:end] else ("",))
        if not (pattern := self._criterion.must_match):
            return len(answer) >= len(self._own_part)
        try:
            return bool(regex.search(pattern, answer, timeout=_PATTERN_SECONDS))
        except (TimeoutError, MemoryError):
            raise InspectorError(f"The pattern {quote(pattern)} takes too long on an answer. Simplify it.") from None


def _json_end(answer: str) -> int | None:
    """Where the object or array that starts the answer, or its first code fence, is closed."""
    if not (before := _BEFORE_JSON.match(answer)):
        return None
    try:
        return _DECODER.raw_decode(answer, before.end())[1]
    except (ValueError, RecursionError):
        return None
