"""The shapes that fine-tuning rows come in, each turned into a prompt and a completion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspector.common.errors import InspectorError, check_text
from inspector.common.wording import listed
from inspector.storage.csv_rows import column_name
from inspector.storage.files import parse_json
from inspector.trace.request import Message
from inspector.trace.settings import LONGEST_PROMPT

# In order of precedence. Each maps a part (prompt, completion, messages or text) to its usual column.
SHAPES = {
    "OpenAI messages": {"messages": "messages"},
    "ShareGPT": {"messages": "conversations"},
    "prompt and completion": {"prompt": "prompt", "completion": "completion"},
    "Alpaca": {"prompt": "instruction", "completion": "output"},
    "plain text": {"text": "text"},
}
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "function_call": "assistant", "observation": "tool"}


class Row(NamedTuple):
    """Both parts are text, or both are messages. Plain text and whole chats have an empty prompt."""

    prompt: str | list[Message]
    whole: str | list[Message]
    """The prompt and the completion together."""
    template_args: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Shape:
    name: str
    columns: dict[str, str]

    @property
    def used_columns(self) -> set[str]:
        return {*self.columns.values(), "tools", "chat_template_kwargs", *(["input"] if self.name == "Alpaca" else [])}

    def read(self, record: Any) -> Row:
        if not isinstance(record, dict):
            raise InspectorError("It is not an object with named fields.")
        parts = {part: record.get(column) for part, column in self.columns.items()}
        for part, value in parts.items():
            if (value is None or value in ("", [])) and (part != "prompt" or value is None):
                raise InspectorError(f"Its “{self.columns[part]}” is missing or empty.")
        if "text" in parts:
            return Row("", _text(parts["text"]), {})
        if "messages" in parts:
            return Row([], _messages(parts["messages"], needs_reply=True), _template_args(record))
        if isinstance(parts["prompt"], list):
            asked = _messages(parts["prompt"])
            return Row(asked, asked + _messages(parts["completion"], needs_reply=True), _template_args(record))
        prompt = _text(parts["prompt"])
        if self.name == "Alpaca":
            extra = f"### Input:\n{_text(record['input'])}\n\n" if record.get("input") else ""
            prompt = f"### Instruction:\n{prompt}\n\n{extra}### Response:\n"
        return Row(prompt, prompt + _text(parts["completion"]), {})


def chosen_shape(columns: Mapping[str, str]) -> Shape:
    if set(columns) not in [set(parts) for parts in SHAPES.values()]:
        raise InspectorError("Choose a column for text, or one for messages, or one each for prompt and completion.")
    return Shape("chosen columns", {part: column_name(column) for part, column in columns.items()})


def recognise(record: Any) -> Shape | None:
    names = record.keys() if isinstance(record, dict) else set()
    return next((Shape(name, columns) for name, columns in SHAPES.items() if names >= set(columns.values())), None)


def unrecognised(record: Any) -> str:
    has = f"It has {listed(record)}" if isinstance(record, dict) else "It has no named fields"
    return f"{has}, and not {listed((' with '.join(it.values()) for it in SHAPES.values()), 'or')}. Choose the columns."


def _text(value: Any) -> str:
    text = str(value) if type(value) in (int, float) else value
    check_text("Its text", text, LONGEST_PROMPT)
    return str(text)


def _messages(value: Any, needs_reply: bool = False) -> list[Message]:
    messages = parse_json(value, "Its list of messages") if isinstance(value, str) else value
    if not isinstance(messages, list):
        raise InspectorError("Its messages are not a list of objects.")
    chat: list[Message] = []
    has_reply = False
    for message in messages:
        if type(message) is not dict:
            raise InspectorError("Its messages are not a list of objects.")
        if "from" in messages[0]:
            role = _SHAREGPT_ROLES.get(str(message.get("from")), message.get("from"))
            message = {"role": role, "content": message.get("value")}
        if None in message.values():  # Parquet gives every message every field
            message = {key: item for key, item in message.items() if item is not None}
        role = message.get("role")
        if not role or type(role) is not str or not ("content" in message or message.get("tool_calls")):
            raise InspectorError(f"Its message {len(chat) + 1} has no role or no content.")
        has_reply = has_reply or role == "assistant"
        chat.append(message)
    if needs_reply and not has_reply:
        raise InspectorError("It has no assistant message.")
    return chat


def _template_args(record: dict[str, Any]) -> dict[str, Any]:
    tools, options = record.get("tools"), record.get("chat_template_kwargs")
    if isinstance(options, dict) and "chat_template" in options:
        raise InspectorError("It brings a chat template of its own, and an audit runs only the tokenizer's.")
    tools = parse_json(tools, "Its list of tools") if tools and isinstance(tools, str) else tools
    return ({"tools": tools} if tools else {}) | (options if isinstance(options, dict) else {})
