"""An attribution in the terminal: the sentence, then EOS's probability without each part of the prompt."""

from rich.text import Text

from inspector.analysis.attribution import Attribution
from inspector.cli.terminal import output, plain_table, print_line
from inspector.common.wording import inert, percent


def print_attribution(attribution: Attribution) -> None:
    step = attribution.step
    print_line(f"\nWhy here? Step {step}, {attribution.trace.steps[step].label}")
    print_line(attribution.sentence, "bold")
    table = plain_table(">EOS", ">Points", "Without")
    table.add_row(percent(attribution.probability), "", "(nothing left out)")
    for part in attribution.parts:
        change = attribution.change(part, step)
        indent = "  " * sum(other.span.holds(part.span) for other in attribution.parts)
        table.add_row(
            percent(part.probability) if part.probabilities else "no figure",
            "" if change is None else f"{change * 100:+.1f}",
            Text(inert(f"{indent}{part.name} {part.note}".rstrip())),
            style="bold" if part is attribution.strongest(step) else "",
        )
    output.print(table)
    if not attribution.is_whole:
        print_line(attribution.shortfall)
