"""Sets of prompts: the built-in one, and those read from a user's file."""

from os import PathLike
from typing import Any

from inspector.common.errors import InspectorError
from inspector.common.wording import listed
from inspector.storage import tables
from inspector.storage.files import read_bounded
from inspector.trace.request import PromptInput

LARGEST_FILE = 32 * 2**20
MOST_PROMPTS = 5_000
_COLUMNS = ("messages", "prompt", "prompts", "question", "instruction", "query", "input", "text")

BUILT_IN = (
    "What is the capital of Australia?",
    "Who painted the Mona Lisa?",
    "How many legs does a spider have?",
    "List three primary colours.",
    "Name the planets closest to the sun.",
    "Give me a short packing list for the beach.",
    "Write a Python function that reverses a string.",
    "Write a SQL query that counts the rows in a table called orders.",
    "Tell a two-sentence story about a lost key.",
    "Once upon a time, a robot found a garden.",
    "Q: What is 3 + 4?\nA: 7\nQ: What is 5 + 6?\nA:",
    "happy -> sad\ntall -> short\nfast ->",
    "Quelle est la capitale de l'Italie ?",
    "¿Cuántos días tiene una semana?",
    "Nenne zwei Obstsorten.",
    "日本の首都はどこですか？",
)


def read_prompts(path: str | PathLike[str], column: str | None = None) -> list[PromptInput]:
    """The prompts in a TXT (one a line), CSV, JSON or JSONL file."""
    return parse_prompts(read_bounded(path, LARGEST_FILE), str(path), column)


def parse_prompts(content: bytes, name: str, column: str | None = None) -> list[PromptInput]:
    columns = (tables.column_name(column),) if column else _COLUMNS
    table = tables.TableReader(
        name=name,
        content=content,
        formats=("TXT", "CSV", "JSON", "JSONL"),
        known_columns=columns,
        without_header=lambda text: _without_header(text, name, columns),
    )
    prompts = []
    for record in table.records():
        if record.problem:
            raise InspectorError(f"{name}, {record.place}: {record.problem}")
        if prompt := _prompt(record.value, columns, f"{name}, {record.place}"):
            prompts.append(prompt)
        if len(prompts) > MOST_PROMPTS:
            raise InspectorError(f"{name} holds more than {MOST_PROMPTS:,} prompts, the limit for a set.")
    if not prompts:
        raise InspectorError(f"{name} holds no prompts.")
    return prompts


def prompt_text(prompt: PromptInput) -> str:
    """A prompt in brief: for a chat, its last message."""
    return prompt if isinstance(prompt, str) else str(prompt[-1].get("content")) if prompt else ""


def _without_header(text: str, name: str, columns: tuple[str, ...]) -> list[tables.Record]:
    """Read it as one column if its first row ends like a sentence. Any other first row may be a header."""
    first = next((line.strip('" ') for line in tables.text_lines(text) if line.strip()), "?")
    if columns == _COLUMNS and first.endswith((".", "?", "!", "。", "？")):
        return tables.csv_first_column(text, name)
    raise InspectorError(
        f"{name} has no column called {listed(columns, 'or')}. Its first row is {first[:80]!r}. "
        "Name the column to use, or add a header row."
    )


def _prompt(value: Any, columns: tuple[str, ...], place: str) -> PromptInput | None:
    if isinstance(value, dict):
        if (column := next((name for name in columns if name in value), None)) is None:
            raise InspectorError(
                f"{place} has no {listed(columns, 'or')}; it has {listed(value)}. Name the one to use."
            )
        extra = value.get("input") if column == "instruction" else None  # Alpaca splits a prompt in two
        value = f"{value[column]}\n\n{extra}" if extra else value[column]
    if isinstance(value, list) and value and all(isinstance(message, dict) for message in value):
        return value[:-1] if value[-1].get("role") == "assistant" else value  # that is the answer
    if isinstance(value, list | dict | bool):
        raise InspectorError(f"{place} is neither text nor a list of messages.")
    return None if value is None or not str(value).strip() else str(value)
