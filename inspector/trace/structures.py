"""JSON and code fences that a text opens and does not close."""

import json
import re
from typing import Literal, NamedTuple

from pydantic_core import from_json

_FENCE = re.compile(r"^(?P<before>[^`\n]*?)(?P<marks>`{3,}|~{3,})(?P<after>[^`\n]*)$", re.MULTILINE)
_JSON_START = re.compile(
    r"""
      (?:\{|\[(?=\s*\{))(?=\s*\{?\s*"[^"\n]{0,200}"\s*:)  # an object with a key, anywhere
    | (?:^|:)\ *(?:\{(?=\s*")|\[(?=\s*["{]))              # less will do on a new line, or after a colon
    | ^\ *\[(?=\s*[\[\d-])                                # in mid-line, this would be an index or an interval
    | \A\s*[{\[](?=\s*\Z)
    """,
    re.MULTILINE | re.VERBOSE,
)
# True of every bracket that `_JSON_START` ends at, and far quicker to search for.
_MAY_START_JSON = re.compile(r'[{\[](?:\s*(?:["{]|\Z)|(?<![^\n ]\[)\s*[\[\d-])')
_CONTROL = re.compile(r"[\x00-\x1f]")
_DECODER = json.JSONDecoder(strict=False)
_MOST_INVALID = 32  # each costs a pass over the text


class Structure(NamedTuple):
    kind: Literal["JSON", "a code fence"]
    start: int


class Fence(NamedTuple):
    start: int
    end: int | None
    """None if it is never closed."""
    language: str


def code_fences(text: str) -> list[Fence]:
    """Looser than CommonMark, as models also open and close a fence at the end of a line."""
    if "```" not in text and "~~~" not in text:
        return []
    fences: list[Fence] = []
    opener = ""
    for line in _FENCE.finditer(text):
        marks, after, starts_line = line["marks"], line["after"].strip(), not line["before"].strip()
        if opener:
            if marks.startswith(opener) and not after:
                fences[-1], opener = fences[-1]._replace(end=line.end()), ""
        elif marks[0] == "~" and not after.isalnum():
            continue  # a rule or an underline
        elif starts_line or line["after"].isalnum() or (not after and line["before"].rstrip().endswith(":")):
            fences.append(Fence(line.start("marks"), None, after))
            opener = marks
    return fences


def open_fence(text: str) -> Fence | None:
    return next((fence for fence in code_fences(text) if fence.end is None), None)


def open_json(text: str) -> int | None:
    """Where a JSON value starts that is valid as far as it goes, and unfinished where the text ends."""
    if not (first := _MAY_START_JSON.search(text)):
        return None
    position, invalid = max(0, len(text[: first.start()].rstrip()) - 1), 0  # a colon before it counts
    while invalid < _MOST_INVALID and (found := _JSON_START.search(text, position)):
        start = found.end() - 1
        try:
            position = _DECODER.raw_decode(text, start)[1]
        except json.JSONDecodeError as error:
            # The partial parser overlooks prose after a value, as in "[1 of 3", so the strict one must reach the end.
            rest = text[error.pos :]
            if (rest.startswith('"') or len(rest.split(maxsplit=1)) < 2) and _is_json_so_far(text[start:]):
                return start
            position, invalid = max(error.pos, start + 1), invalid + 1
        except (RecursionError, ValueError):  # nested too deeply, or a number too long for Python
            return None
    return None


def open_structure(text: str, before: str = "") -> Structure | None:
    """What is open where the text ends. `before` is text that it continues, which may have opened a fence."""
    inherited = open_fence(before) if before else None
    lead = before[inherited.start :] if inherited else ""
    fence = open_fence(lead + text)
    holds_code = fence is not None and fence.language.lower() not in ("", "json")
    if not holds_code and (start := open_json(text)) is not None:
        return Structure("JSON", start)
    return Structure("a code fence", fence.start - len(lead)) if fence and fence.start >= len(lead) else None


def _is_json_so_far(text: str) -> bool:
    try:
        from_json(_CONTROL.sub(" ", text), allow_partial=True)  # models often leave a raw newline in a string
    except ValueError:
        return False
    return True
