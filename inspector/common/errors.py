"""The one exception that users see, and the checks that raise it most often."""

import math
from numbers import Integral, Real
from typing import Any

from inspector.common.wording import count, quote


class InspectorError(ValueError):
    """Bad input or an unusable model. The message is plain text that names the cause."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial
        """The result as far as it got, when the work failed part of the way."""


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or not low <= int(value) <= high:
        raise InspectorError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_number(name: str, value: object, low: float, high: float) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not low <= number <= high:
        raise InspectorError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def check_text(name: str, value: object, longest: int) -> None:
    if not isinstance(value, str):
        raise InspectorError(f"{name} must be text, not {type(value).__name__}.")
    if len(value) > longest:
        raise InspectorError(f"{name} has {len(value):,} characters; the limit is {longest:,}.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InspectorError(f"{name} is not valid Unicode at character {error.start + 1}.") from None


def not_a_token(text: str, model: str, pieces: int, lookalike: str | None = None) -> InspectorError:
    advice = "Use it as a stop sequence instead."
    if lookalike:
        advice = f"Did you mean {quote(lookalike)}? It looks alike, but its characters differ, so copy it from here."
    return InspectorError(
        f"{quote(text)} is not a token in the vocabulary of {model}: it is plain text in "
        f"{count(pieces, 'piece')}. {advice}"
    )


def gist(error: object) -> str:
    """A library's error as one line that fits inside our own message."""
    return " ".join(str(error).split())[:300] or type(error).__name__
