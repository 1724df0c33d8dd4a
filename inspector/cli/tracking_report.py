"""A tracked run, plotted for a terminal."""

from rich.text import Text

from inspector.analysis.tracking.tracking_result import Tracking
from inspector.cli.terminal import output, plain_table, print_line
from inspector.common.wording import percent

_BAR_WIDTH = 20


def print_tracking(tracking: Tracking) -> None:
    print_line(tracking.summary, "bold red" if tracking.fell_at and not tracking.recovered_at else "bold")
    table = plain_table(">step", ">EOS", "", "95% interval", ">ranks first", ">stops early")
    for it in tracking.checkpoints:
        step = "final" if it.step is None else f"{it.step:,}"
        if not (figures := it.figures):
            table.add_row(step, "", "unreadable" if it.problem else "not reached")
            continue
        bar = ("█" * round(figures["probability"] * _BAR_WIDTH)) or "▏"
        table.add_row(
            step,
            percent(figures["probability"]),
            Text(f"{bar} ← fell", "red") if it is tracking.fell_at else bar,
            f"{percent(figures['probability_low'])} to {percent(figures['probability_high'])}",
            f"{figures['ranks_first']:.0%}",
            f"{figures['stops_early']:.0%}",
        )
    output.print(table)
    for note in tracking.notes:
        print_line(note, "dim")
    if not tracking.problem:  # which a command prints by itself
        for it in tracking.checkpoints:
            if it.problem:
                print_line(f"{it.name}: {it.problem}", "yellow")
