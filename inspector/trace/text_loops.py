"""Loops in a text whose tokens are unknown. Words and marks stand in for them."""

import re

from inspector.trace.patterns import Loop, repeating_tail
from inspector.trace.varied_loops import varied_loop

# About a token each: part of a word, a few digits, or one other character.
_PIECE = re.compile(r" ?[A-Za-z]{1,8}| ?\d{1,3}|[-=_*#. ]{2,16}|.", re.DOTALL)
_MOST_PERIODS_TRIED = 16
_LONGEST_RULE = 400
_PROBE = 10  # the shortest loop has this many characters that also occur a period earlier


def text_loop(text: str) -> Loop | None:
    """A repetition still going where the text ends. Its start, period and length are in characters."""
    if _may_repeat(text):
        pieces = _PIECE.findall(text)[:-1]  # the last may be cut
        if (loop := repeating_tail(pieces)) and not _is_layout(pieces[loop.start :]):
            start = sum(map(len, pieces[: loop.start]))
            return Loop(start, sum(map(len, pieces[loop.start : loop.start + loop.period])), len(text) - start)
    if varied := varied_loop(text):
        length = len(text) - varied.start
        return Loop(varied.start, max(1, length // varied.rounds), length, exact=False)
    return None


def _is_layout(pieces: list[str]) -> bool:
    """A rule or the divider of a table, which a tokenizer writes in a few tokens."""
    run = "".join(pieces)
    return len(run) < _LONGEST_RULE and not run.strip("-=_*#.:|+─━═ ")


def _may_repeat(text: str) -> bool:
    """The end of a loop also occurs a period earlier, and so does the text before it."""
    end = len(text)
    for _ in range(_MOST_PERIODS_TRIED):
        if (found := text.rfind(text[-_PROBE:], 0, end - 1)) < 0:
            return False
        end = found + _PROBE
        if text.endswith(text[end:], 0, end):
            return True
    return True
