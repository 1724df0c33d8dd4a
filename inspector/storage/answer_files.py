"""Sets of finished answers, each with its prompt: from a user's file, or from rows in memory."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any, NoReturn

from inspector.common.errors import InspectorError, check_text
from inspector.common.wording import count, listed, quote
from inspector.storage.files import encoding_note, parse_json, read_bounded
from inspector.storage.prompt_files import LARGEST_FILE, MOST_PROMPTS, prompt_text
from inspector.storage.tables import Record, TableReader
from inspector.trace.request import Message, TextOrMessages
from inspector.trace.settings import LONGEST_PROMPT

# Each in order of precedence.
_CHAT_COLUMNS = ("messages", "conversations")
_PROMPT_COLUMNS = ("prompt", "question", "instruction", "query", "input")
_ANSWER_COLUMNS = ("answer", "completion", "response", "output", "chosen")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}
_WANTED = "a prompt and an answer (such as prompt and completion, or instruction and output), or messages"
_SHOWN = 3

AnyAnswers = str | PathLike[str] | Iterable[Any]
"""A file, or its rows: (prompt, answer) pairs, chats, or objects with a file's columns."""


@dataclass(frozen=True)
class AnswerFile:
    name: str
    prompts: tuple[TextOrMessages, ...]
    answers: tuple[str, ...]
    columns: tuple[str, ...] = ()
    encoding: str | None = None
    skipped: tuple[str, ...] = ()
    """The places of the rows that do not end in a text answer."""

    @property
    def description(self) -> list[str]:
        """Lines that let a reader see whether the file was read as they meant."""
        where = f", in {listed(f'column {quote(column)}' for column in self.columns)}" if self.columns else ""
        lines = [f"Using {count(len(self.answers), 'answer')} from {self.name}{where}."]
        for number, (prompt, answer) in enumerate(zip(self.prompts[:_SHOWN], self.answers, strict=False), 1):
            lines.append(f"{number}. {quote(prompt_text(prompt))}, answered {quote(answer)}")
        if self.skipped:
            rows = count(len(self.skipped), "row")
            lines.append(f"Left out {rows} with no text answer at the end. The first is {self.skipped[0]}.")
        return [*lines, note] if (note := encoding_note(self.encoding)) else lines


def read_answer_file(
    name: str | PathLike[str], content: bytes | None = None, encoding: str | None = None
) -> AnswerFile:
    """A CSV, JSON or JSONL file. `content` is given for an upload; otherwise `name` is a path."""

    def without_header(text: str) -> NoReturn:
        first = text.strip().partition("\n")[0].strip()
        raise InspectorError(f"{name} needs a header that names {_WANTED}. Its first row is {quote(first, 80)}.")

    table = TableReader(
        name=str(name),
        content=read_bounded(name, LARGEST_FILE) if content is None else content,
        formats=("CSV", "JSON", "JSONL"),
        known_columns=(*_CHAT_COLUMNS, *_PROMPT_COLUMNS, *_ANSWER_COLUMNS),
        without_header=without_header,
        given_encoding=encoding,
    )
    return _collect(str(name), table.records(), table.encoding)


def read_answers(answers: AnyAnswers | AnswerFile) -> AnswerFile:
    if isinstance(answers, AnswerFile):
        return answers
    if isinstance(answers, str | PathLike):
        return read_answer_file(answers)
    if not isinstance(answers, Iterable) or isinstance(answers, Mapping):
        raise InspectorError(f"The answers must be a file or a list of rows, not {type(answers).__name__}.")
    return _collect("the list of answers", (Record(f"item {n}", row) for n, row in enumerate(answers, 1)), None)


def _collect(name: str, records: Iterable[Record], encoding: str | None) -> AnswerFile:
    prompts, answers, skipped = [], [], []
    used: dict[str, None] = {}
    for record in records:
        try:
            if record.problem:
                raise InspectorError(record.problem)
            columns, prompt, answer = _read_row(record.value)
            if answer.strip() and not (prompt.strip() if isinstance(prompt, str) else prompt):
                raise InspectorError("It has an answer but no prompt.")
        except InspectorError as error:
            raise InspectorError(f"{name}, {record.place}: {error}") from None
        if answer.strip():
            prompts.append(prompt)
            answers.append(answer)
            used |= dict.fromkeys(columns)
        elif prompt:
            skipped.append(record.place)
        if len(answers) > MOST_PROMPTS:
            raise InspectorError(f"{name} holds more than {MOST_PROMPTS:,} answers, the limit for a set.")
    if not answers:
        raise InspectorError(f"There is no finished answer in {name}. Each row needs {_WANTED} that end in one.")
    return AnswerFile(name, tuple(prompts), tuple(answers), tuple(used), encoding, tuple(skipped))


def _read_row(row: Any) -> tuple[list[str], TextOrMessages, str]:
    """The columns that were used, the prompt, and the answer, which is empty if there is none."""
    is_bare = not isinstance(row, Mapping)
    if is_bare and _is_chat(row):
        row = {"messages": row}
    elif is_bare and isinstance(row, list | tuple) and len(row) == 2:
        row = {"prompt": row[0], "answer": row[1]}
    elif is_bare:
        raise InspectorError(f"It does not hold {_WANTED}.")
    columns = _columns(row)
    parts = [_parsed(row[column], column in _CHAT_COLUMNS) for column in columns]
    if columns[0] == "instruction" and row.get("input"):  # Alpaca splits a prompt in two
        parts[0] = f"{_text(parts[0])}\n\n{_text(row['input'])}"
        columns.insert(1, "input")
    context = [
        column for column in ("system", "history") if _parsed(row.get(column), False) not in (None, "", [], "[]")
    ]
    used = [] if is_bare else context + columns
    if len(parts) == 2 and not context and not any(map(_is_chat, parts)):
        return used, _text(parts[0]), _text(parts[1])
    *chat, last = _joined_chat(parts)
    if last["role"] != "assistant" or last.get("tool_calls"):
        return used, (*chat, last), ""
    opening = _opening({column: row[column] for column in context}, chat)
    return used, (*opening, *chat) if chat else (), _content_text(last.get("content"))


def _columns(row: Mapping[str, Any]) -> list[str]:
    def first(names: tuple[str, ...]) -> str | None:
        present = [name for name in names if name in row]
        return next((name for name in present if row[name] not in (None, "")), present[0] if present else None)

    chat, prompt, answer = first(_CHAT_COLUMNS), first(_PROMPT_COLUMNS), first(_ANSWER_COLUMNS)
    if chat and row[chat]:
        messages = _parsed(row[chat], True)
        is_answered = _is_chat(messages) and _messages(messages)[-1]["role"] == "assistant"
        return [chat, answer] if answer and not is_answered else [chat]
    if prompt and answer:
        return [prompt, answer]
    if chat:
        return [chat]
    raise InspectorError(f"It has {listed(map(str, row))}, and needs {_WANTED}.")


def _parsed(value: Any, must_be_chat: bool) -> Any:
    """A spreadsheet holds a chat as JSON. In a column for text, JSON that is no chat is the text itself."""
    if must_be_chat and value:
        chat = parse_json(value, "Its list of messages") if isinstance(value, str) else value
        if not _is_chat(chat):
            raise InspectorError("Its messages are not a list of objects, each with a role and content.")
        return chat
    if isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
        with suppress(InspectorError):
            if _is_chat(chat := parse_json(value, "It")):
                return chat
    return value


def _is_chat(value: Any) -> bool:
    def is_message(it: Any) -> bool:
        return isinstance(it, Mapping) and (
            it.keys() >= {"from", "value"} or ("role" in it and bool(it.keys() & {"content", "tool_calls"}))
        )

    return isinstance(value, list | tuple) and bool(value) and all(map(is_message, value))


def _messages(chat: Iterable[Mapping[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    for given in chat:
        role = str(given.get("role", given.get("from"))).strip().lower()
        fields = dict(given) if "role" in given else {"content": given["value"]}
        if fields.get("content") is None and role in ("user", "human"):
            raise InspectorError(f"Its message {len(messages) + 1} has no content.")
        # A table gives every message every field.
        fields = {key: value for key, value in fields.items() if value is not None or key == "content"}
        messages.append(fields | {"role": _SHAREGPT_ROLES.get(role, role)})
    return messages


def _joined_chat(parts: list[Any]) -> list[Message]:
    asked, *replied = (
        _messages(part) if _is_chat(part) else [{"role": role, "content": _text(part)}]
        for role, part in zip(("user", "assistant"), parts, strict=False)
    )
    # In preference data, the chosen answer is often the whole chat again.
    return replied[0] if replied and replied[0][0]["role"] in ("system", "user") else sum(replied, asked)


def _opening(context: Mapping[str, Any], chat: list[Message]) -> list[Message]:
    """The messages that a row's `system` and `history` columns put before its own."""
    has_own = any(message["role"] == "system" for message in chat)
    opening = [{"role": "system", "content": _text(context["system"])}] if "system" in context and not has_own else []
    history = context.get("history", [])
    history = parse_json(history, "Its history") if isinstance(history, str) else history
    if not isinstance(history, list) or not all(isinstance(it, list | tuple) and len(it) == 2 for it in history):
        raise InspectorError("Its history is not a list of [prompt, answer] pairs.")
    for asked, answered in history:
        opening += [{"role": "user", "content": _text(asked)}, {"role": "assistant", "content": _text(answered)}]
    return opening


def _content_text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(it, Mapping) and it.get("type") == "text" for it in content):
        return "".join(_text(part.get("text")) for part in content)
    return _text(content)


def _text(value: Any) -> str:
    text = "" if value is None else str(value) if type(value) in (int, float) else value
    check_text("A prompt or answer", text, LONGEST_PROMPT)
    return str(text)
