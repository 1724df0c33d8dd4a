"""A trace, written for a terminal."""

from itertools import pairwise

from rich.table import Table
from rich.text import Text

from inspector.cli.terminal import output, plain_table
from inspector.common.wording import inert, one_line, percent, quote
from inspector.render.ending_styles import STYLES
from inspector.render.turn_view import sections
from inspector.trace.matcher import Ending
from inspector.trace.steps import Step
from inspector.trace.trace import Trace
from inspector.trace.verdict import ServerVerdict, finish_line, verdict

_FIRST_STEPS, _STEPS_BEFORE_END, _STEPS_AFTER_END = 3, 6, 3


def print_trace(trace: Trace, ending: Ending, all_steps: bool) -> None:
    style = STYLES[ending.reason]
    output.print(Text(f"{style.icon} {inert(verdict(trace, ending))}", f"bold {style.colour}"), soft_wrap=True)
    output.print(Text(f"  {one_line(finish_line(trace, ending))}\n", "dim"), soft_wrap=True)
    parts = sections(trace.turn_at(ending), ending)
    for part in parts:
        output.print(Text(one_line(part.title), "bold"), soft_wrap=True)
        _print_text(part.text, part.when_empty)
    if not parts:
        _print_text(ending.text, "(no text)")
    if following := "".join(step.text for step in trace.steps[ending.tokens :]):
        output.print(Text(f"\nWhat would have come next: {quote(following, 200)}", "dim"), soft_wrap=True)
    output.print(_steps_table(trace, ending, all_steps))


def print_server_verdict(own: ServerVerdict) -> None:
    output.print(Text(inert(own.sentence), "bold"), soft_wrap=True)
    if not own.agrees:
        output.print(Text(inert(own.text)), soft_wrap=True)


def _print_text(text: str, when_empty: str) -> None:
    output.print(Text(inert(text)) if text else Text(when_empty, "dim"), soft_wrap=True)


def _step_label(step: Step) -> str:
    if step.part and not step.bytes:
        arguments = "".join(delta.arguments for delta in step.calls)
        return quote(arguments) if arguments else f"({step.part.replace('_', ' ')})"
    return f"{step.label} (forced)" if step.forced else step.label


def _steps_table(trace: Trace, ending: Ending, all_steps: bool) -> Table:
    table = plain_table(">step", "token", ">prob.", ">EOS rank", ">EOS prob.", "runners-up")
    near_end = range(ending.tokens - _STEPS_BEFORE_END, ending.tokens + _STEPS_AFTER_END)
    shown = [n for n in range(len(trace.steps)) if all_steps or n < _FIRST_STEPS or n in near_end]
    for previous, index in pairwise([-1, *shown]):
        if index > previous + 1:
            table.add_row("⋮", style="dim")
        step = trace.steps[index]
        others = [entry for entry in step.top if entry.token_id != step.token_id][:2]
        last = f"bold {STYLES[ending.reason].colour}" if index == ending.tokens - 1 else None
        table.add_row(
            str(index),
            _step_label(step),
            percent(step.probability),
            step.eos_place.removeprefix("rank "),
            percent(step.eos_probability),
            "  ".join(f"{quote(entry.text, 16)} {percent(entry.probability)}" for entry in others),
            style="dim" if index >= ending.tokens else last,
        )
    return table
