"""Suggested settings, written for a terminal."""

from inspector.analysis.suggest.suggested_settings import SuggestedSettings
from inspector.cli.terminal import output, plain_table, print_line
from inspector.common.wording import quote
from inspector.render.suggestion_view import COLUMNS, TABLE_NOTE, figure_cells, labelled


def print_suggestions(result: SuggestedSettings) -> None:
    print_line(result.summary, "bold")
    print_line(result.basis, "dim")
    if result.suggestions:
        table = plain_table(*COLUMNS)
        for cells, (_, it) in zip(figure_cells(result), labelled(result), strict=True):
            table.add_row(*cells, style="red" if it.damaged else "")
        output.print(table)
        print_line(f"{TABLE_NOTE}\n", "dim")
    for _, it in labelled(result):
        if example := it.example:
            print_line(f"{it.name}, on {example.place.lower()}{', which it damages' if example.is_damaged else ''}:")
            print_line(f"  keeps   {quote(example.kept, 200)}\n  removes {quote(example.removed, 80)}", "dim")
    for note in result.notes:
        print_line(note)


def print_settings(result: SuggestedSettings, target: str) -> None:
    for best in result.suggestions[:1]:
        snippet = best.settings[target.lower()]
        print_line(f"\nFor {target}; --settings-for names another engine:", "bold")
        print_line(snippet.code)
        print_line(" ".join(snippet.caveats), "dim")
