"""The token ribbon's cells, with each brake marked where it acts or would have acted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log10
from typing import Any

from inspector.common.wording import inert, one_line, quote
from inspector.render.ending_styles import STYLES
from inspector.trace.matcher import Hit
from inspector.trace.patterns import find_loop
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token, token_texts
from inspector.trace.trace import Trace

_TINTED_RANKS = 1_000


@dataclass
class Cell:
    text: str
    classes: list[str] = field(default_factory=list)
    tint: float = 0.0
    """How close EOS was, from 0 to 1."""
    stand_in: str = ""
    """Shown for a token that completes no character."""
    kept: int | None = None
    """How many characters reach the caller, when a stop sequence takes the rest."""
    marks: list[tuple[str, str, str]] = field(default_factory=list)
    """The classes, icon and description of each brake that acts here."""


def plain_cells(tokens: Sequence[Token]) -> list[Cell]:
    return [
        Cell(inert(text), ["si-special"] if token.special else [], stand_in="" if text else token.spelling)
        for token, text in zip(tokens, token_texts(tokens), strict=True)
    ]


def trace_cells(trace: Trace) -> list[Cell]:
    ending, cells = trace.ending, plain_cells(trace.steps)
    cut = len(trace.text_with_special_tokens)
    is_given = all(step.forced for step in trace.steps[1:]) and len(trace.steps) > 1  # a scored answer
    for index, (cell, step) in enumerate(zip(cells, trace.steps, strict=True)):
        cell.tint = _closeness(step)
        if (step.forced and not is_given) or step.eos_banned:
            cell.classes.append("si-forced")
        if index >= ending.tokens:
            cell.classes.append("si-unsent")
        elif ending.reason is Reason.STOP_SEQUENCE and step.offset + len(step.text) > cut:
            cell.kept = len(inert(step.text[: max(0, cut - step.offset)]))
    if trace.turn.has_parts:
        _show_parts(cells, trace)
    if loop := find_loop(trace):
        for index in range(loop.start, len(cells)):
            cells[index].classes.append("si-loop" if (index - loop.start) % loop.period else "si-loop si-loop-start")
    for hit, acts in brake_marks(trace):
        title = f"{brake_name(hit)} {'ends the output here' if acts else 'would have ended it here'}"
        cells[hit.step].marks.append(
            (f"si-{hit.reason} si-acts" if acts else f"si-{hit.reason}", STYLES[hit.reason].icon, title)
        )
    return cells


def _show_parts(cells: list[Cell], trace: Trace) -> None:
    previous = None
    for cell, step, part in zip(cells, trace.steps, trace.turn.step_parts, strict=False):
        if part:
            cell.classes += [f"si-{part}"] if part == previous else [f"si-{part}", "si-part-start"]
            previous = part
        if step.part and not step.bytes:  # a server sent it apart from the text, or not at all
            cell.stand_in = inert("".join(delta.arguments or delta.name or "" for delta in step.calls)) or "…"


def brake_marks(trace: Trace) -> list[tuple[Hit, bool]]:
    """Each brake's place in the recorded steps, and whether it is the one that acts."""
    matcher = trace.matcher()
    winner, valid = matcher.first_hit(trace.stream), trace.steps_valid_for(matcher)
    return [(hit, hit == winner) for hit in dict.fromkeys(matcher.hits(trace.stream)) if hit.step < valid]


def brake_name(hit: Hit) -> str:
    if hit.matched is None:
        return STYLES[hit.reason].name
    return quote(hit.matched, 24) if hit.reason is Reason.STOP_SEQUENCE else one_line(hit.matched)


def cell_rows(cells: Sequence[Cell]) -> list[list[Any]]:
    """As ribbon.js takes them."""
    return [[it.text, " ".join(it.classes), it.tint, it.stand_in, it.kept, it.marks] for it in cells]


def _closeness(step: Step) -> float:
    return 0.0 if step.eos_rank is None else round(max(0.0, 1 - log10(step.eos_rank) / log10(_TINTED_RANKS)), 2)
