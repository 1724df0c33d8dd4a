"""The stop sequences and stop tokens that are worth trying."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from inspector.analysis.suggest.outputs import Output, Stop
from inspector.trace.lookalikes import STOP_LOOKALIKE
from inspector.trace.tokens import Token

_MOST_CANDIDATES = 80
_MARKS = ("\n", "\n\n", "\n\n\n", "\n```", "\n```\n", "\n---", "\n#", "\n###", "}", "\ndef ", "\nclass ")
_LABEL = re.compile(
    r"^(?P<name> {0,4}(?:#{1,4} |\*\*)?[^\W\d_]{1,20}+(?: [^\W\d_]{1,12}+){0,2}+)"
    r"(?P<number> ?\d{1,3})?(?P<colon>[:：])",
    re.MULTILINE,
)
_TAG = re.compile(r"</[\w-]{1,30}>|\[/?[A-Z]{2,12}\]|<\|\w{1,30}\|>")


def candidates(outputs: Sequence[Output]) -> list[Stop]:
    """One that a single output suggests, and no prompt, is likely to be an accident of that output."""
    seen: Counter[Stop] = Counter()
    for output in outputs:
        seen.update({*_proposed(output.text), *output.specials})
    prompted = {stop for output in outputs for stop in _proposed(output.prompt)}
    likely = [stop for stop, times in seen.items() if times > 1 or stop in prompted or isinstance(stop, Token)]
    return [*sorted(likely, key=lambda stop: (-seen[stop], spelling(stop)))[:_MOST_CANDIDATES], *_MARKS]


def spelling(stop: Stop) -> str:
    return stop.spelling if isinstance(stop, Token) else stop


def has_label(stop: Stop) -> bool:
    """Bare whitespace and punctuation turn up in answers that nobody has seen yet. A label seldom does."""
    return any(map(str.isalpha, spelling(stop)))


def _proposed(text: str) -> Iterator[str]:
    for label in _LABEL.finditer(text):
        yield "\n" + label["name"] + ("" if label["number"] else label["colon"])
    yield from _TAG.findall(text)
    yield from STOP_LOOKALIKE.findall(text)
