"""Markdown around text that we did not write.

A backslash is not enough: GitHub finds @mentions, #1, :emoji:, $math$ and bare links after it has read the escapes.
It leaves code spans alone, so every word that is not plainly harmless goes into one.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from inspector.common.wording import inert, one_line

_PIECE = re.compile(r"(?<![^ ])“[^”]*”[.,;:]?(?![^ ])|[^ ]+")  # a quotation, or a word
_HARMLESS = re.compile(r"[(“]?[^\W_]+(?:(?:[-–_/'’,]|\.(?=\d))[^\W_]+)*%?[”)]?[.,;:?!]?")
_REFERENCE = re.compile(r"\bgh-\d|\b(?=\d*[a-f])[0-9a-f]{7,40}\b", re.IGNORECASE)  # to an issue or a commit


def code(text: str) -> str:
    """On one line, with newlines and control characters spelled out."""
    if not (shown := one_line(text)):
        return ""
    ticks = _longer_fence(shown, 1)
    padding = " " if shown.strip(" ") and {shown[0], shown[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{shown}{padding}{ticks}"


def inline(text: str) -> str:
    """A sentence or a name, which reads the same once it is rendered."""
    runs = groupby(_PIECE.findall(one_line(text)), _is_harmless)
    written = " ".join(" ".join(pieces) if is_harmless else code(" ".join(pieces)) for is_harmless, pieces in runs)
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", written)  # or it would start a list


def block(text: str, language: str = "text") -> str:
    fence = _longer_fence(text, 3)
    return f"{fence}{language}\n{inert(text)}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings."""
    head, *body = ([inline(cell).replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *body))


def _is_harmless(piece: str) -> bool:
    return bool(_HARMLESS.fullmatch(piece)) and not _REFERENCE.search(piece)


def _longer_fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
