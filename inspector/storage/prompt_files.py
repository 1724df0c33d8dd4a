"""Sets of prompts: the built-in one, and those read from a user's file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from typing import Any

from inspector.common.errors import InspectorError, check_text
from inspector.common.wording import count, listed, quote
from inspector.storage import tables
from inspector.storage.csv_rows import column_name
from inspector.storage.files import encoding_note, parse_json, read_bounded
from inspector.trace.request import PromptInput
from inspector.trace.settings import LONGEST_PROMPT

LARGEST_FILE = 32 * 2**20
MOST_PROMPTS = 5_000
_PROMPTS_SHOWN = 3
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


@dataclass(frozen=True)
class PromptFile:
    name: str
    prompts: list[PromptInput]
    columns: tuple[str, ...]
    """Those that the prompts came from. JSON objects need not all have the same one."""
    encoding: str | None

    @property
    def description(self) -> list[str]:
        """Lines that let a reader see whether the file was read as they meant."""
        where = f", in {listed(f'column {quote(column)}' for column in self.columns)}" if self.columns else ""
        lines = [f"Using {count(len(self.prompts), 'prompt')} from {self.name}{where}."]
        for number, prompt in enumerate(self.prompts[:_PROMPTS_SHOWN], 1):
            chat = "" if isinstance(prompt, str) else f"a chat of {count(len(prompt), 'message')}, ending "
            lines.append(f"{number}. {chat}{quote(prompt_text(prompt), 100)}")
        if note := encoding_note(self.encoding):
            # A wrong encoding shows only outside ASCII, which the first prompts may never leave.
            words = (word for prompt in self.prompts for word in prompt_text(prompt).split(" ") if not word.isascii())
            samples = listed(quote(word, 30) for word in islice(words, _PROMPTS_SHOWN))
            lines.append(f"{note} Words outside ASCII: {samples}.")
        return lines


def read_prompts(
    path: str | PathLike[str], column: str | None = None, encoding: str | None = None
) -> list[PromptInput]:
    """The prompts in a TXT (one a line), CSV, JSON or JSONL file."""
    return read_prompt_file(path, column, encoding).prompts


def read_prompt_file(path: str | PathLike[str], column: str | None = None, encoding: str | None = None) -> PromptFile:
    return parse_prompts(read_bounded(path, LARGEST_FILE), str(path), column, encoding)


def parse_prompts(content: bytes, name: str, column: str | None = None, encoding: str | None = None) -> PromptFile:
    columns = (column_name(column),) if column and column.strip() else _COLUMNS
    table = tables.TableReader(
        name=name,
        content=content,
        formats=("TXT", "CSV", "JSON", "JSONL"),
        known_columns=columns,
        without_header=lambda text: _without_header(text, name, columns),
        given_encoding=encoding,
    )
    prompts, used = [], set()
    for record in table.records():
        place = f"{name}, {record.place}"
        if record.problem:
            raise InspectorError(f"{place}: {record.problem}")
        taken, value = _cell(record.value, columns, place)
        if prompt := _prompt(value, place):
            prompts.append(prompt)
            used.update(taken)
        if len(prompts) > MOST_PROMPTS:
            raise InspectorError(f"{name} holds more than {MOST_PROMPTS:,} prompts, the limit for a set.")
    if not prompts:
        raise InspectorError(f"{name} holds no prompts.")
    return PromptFile(
        name, prompts, tuple(it for it in dict.fromkeys(columns + _COLUMNS) if it in used), table.encoding
    )


def prompt_text(prompt: PromptInput) -> str:
    """A prompt in brief: for a chat, its last message."""
    return prompt if isinstance(prompt, str) else str(prompt[-1].get("content")) if prompt else ""


def _without_header(text: str, name: str, columns: tuple[str, ...]) -> Iterator[tables.Record]:
    """Read it as one column if its first row ends like a sentence. Any other first row may be a header."""
    first = next((line.strip('" ') for line in tables.text_lines(text) if line.strip()), "?")
    if columns == _COLUMNS and first.endswith((".", "?", "!", "。", "？")):
        return tables.csv_first_column(text, name)
    raise InspectorError(
        f"{name} has no column called {listed(columns, 'or')}. Its first row is {first[:80]!r}. "
        "Name the column to use, or add a header row."
    )


def _cell(row: Any, columns: tuple[str, ...], place: str) -> tuple[list[str], Any]:
    """The columns that hold a row's prompt, and what they hold."""
    if not isinstance(row, dict):
        return [], row
    if (column := next((name for name in columns if name in row), None)) is None:
        raise InspectorError(f"{place} has no {listed(columns, 'or')}; it has {listed(row)}. Name the one to use.")
    value = row[column]
    if column == "instruction" and row.get("input"):  # Alpaca splits a prompt in two
        return [column, "input"], f"{value or ''}\n\n{row['input']}"
    if isinstance(value, str) and re.match(r"\s*(\[\s*)?\{", value):
        if column == "messages":
            return [column], parse_json(value, f"{place}: its “messages”")
        with suppress(InspectorError):  # in any other column, JSON that is no chat is the prompt's own text
            if _is_chat(parsed := parse_json(value, place)):
                return [column], parsed
    return [column], value


def _is_chat(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(it, dict) and "role" in it and it.keys() & {"content", "tool_calls"} for it in value)


def _prompt(value: Any, place: str) -> PromptInput | None:
    if _is_chat(value):
        asked: PromptInput = value[:-1] if value[-1]["role"] == "assistant" else value  # that is the answer
        if not asked:
            raise InspectorError(f"{place} has an answer but no prompt.")
        return asked
    if isinstance(value, list | dict | bool):
        raise InspectorError(f"{place} is neither text nor a list of messages, each with a role and content.")
    text = "" if value is None else str(value)
    check_text(place, text, LONGEST_PROMPT)
    return text if text.strip() else None
