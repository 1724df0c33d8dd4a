"""How tokens and numbers are written for people, and how typed stop sequences are read."""

import re
from collections.abc import Iterable

# Control and direction characters, which would act on a terminal or reorder a line instead of showing.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}


def inert(text: str) -> str:
    """The text with its lines and tabs, but every other control character spelled out."""
    return text if text.isprintable() else _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return inert(text).replace("\n", r"\n").replace("\t", r"\t")


def quote(text: str, longest: int = 60) -> str:
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return f"“{one_line(shown)}”"


def tail(text: str, longest: int) -> str:
    return text if len(text) <= longest else "…" + text[1 - longest :]


def unescape(typed: str) -> str:
    r"""Read `\n`, `\t`, `\r` and `\\` in typed text. Any other backslash is just a backslash."""
    return re.sub(r"\\([ntr\\])", lambda found: _ESCAPES[found[1]], typed)


def escape(text: str) -> str:
    """What to type to get this text from `unescape`."""
    doubled = re.sub(r"\\(?=[ntr\\\n\t\r])", r"\\\\", text)
    return doubled.replace("\n", r"\n").replace("\t", r"\t").replace("\r", r"\r")


def is_id(typed: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", typed))


def typed_token(typed: str) -> int | str:
    """A stop token as it is typed: digits are an id, and anything else is its text."""
    return int(typed) if is_id(typed) else unescape(typed)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *most, final = list(items) or ["none"]
    return f"{', '.join(most)} {last} {final}" if most else final


def percent(probability: float | None) -> str:
    if probability is None:
        return "unknown"
    if probability == 0 or probability >= 0.001:
        return f"{probability:.1%}"
    return f"{probability:.0e}".replace("e-0", "e-")


def whole(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"
