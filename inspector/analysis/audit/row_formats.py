"""The shapes that fine-tuning rows come in, each turned into a prompt and a completion."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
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
PAIRS, CHOSEN = "preference pairs", "chosen columns"
SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "function_call": "assistant", "observation": "tool"}


class Row(NamedTuple):
    """Both parts are text, or both are messages. Plain text and whole chats have an empty prompt."""

    prompt: str | list[Message]
    whole: str | list[Message]
    """The prompt and the completion together."""
    template_args: dict[str, Any]
    takes_eos: bool = True


@dataclass(frozen=True, slots=True)
class Shape:
    name: str
    columns: dict[str, str]

    @property
    def used_columns(self) -> set[str]:
        used = set(self.columns.values())
        if "text" in self.columns:
            return used
        used |= {"tools", "chat_template_kwargs"} if "instruction" not in used else {"input", "system", "history"}
        used |= {"system"} if "conversations" in used else set()
        return used | {"rejected"} if self.name == PAIRS else used

    def read(self, record: Any, keep_nulls: bool = False) -> Row:
        """Parquet gives every message every field. Those that are null are left out, unless the trainer keeps them."""
        if not isinstance(record, dict):
            raise InspectorError("It is not an object with named fields.")
        parts: dict[str, Any] = {part: record.get(column) for part, column in self.columns.items()}
        for part, value in parts.items():
            if (value is None or value in ("", [])) and (part != "prompt" or value is None):
                raise InspectorError(f"Its “{self.columns[part]}” is missing or empty.")
        if "text" in parts:
            return Row("", _text(parts["text"]), {})
        if "messages" in parts:
            chat = _messages(parts["messages"], keep_nulls, needs_reply=True)
            return Row([], self._with_system(chat, record), _template_args(record))
        prompt, completion = self._pair(parts, record) if self.name == PAIRS else (parts["prompt"], parts["completion"])
        if isinstance(prompt, list):
            asked = self._with_system(_messages(prompt, keep_nulls), record)
            return Row(asked, asked + _messages(completion, keep_nulls, needs_reply=True), _template_args(record))
        is_alpaca = self.name != CHOSEN and self.columns.get("prompt") == "instruction"
        prompt = _alpaca_prompt(record) if is_alpaca else _text(prompt)
        return Row(prompt, prompt + _text(completion), {})

    def _with_system(self, chat: list[Message], record: dict[str, Any]) -> list[Message]:
        if record.get("system") and "conversations" in self.columns.values():
            return [{"role": "system", "content": _text(record["system"])}, *chat]
        return chat

    def _pair(self, parts: dict[str, Any], record: dict[str, Any]) -> tuple[Any, Any]:
        """The prompt and the chosen reply. With no prompt column, the prompt is what both replies start with."""
        prompt, chosen, rejected = parts.get("prompt"), parts["completion"], record.get("rejected")
        if not rejected or type(chosen) is not type(rejected) or not isinstance(chosen, str | list | dict):
            raise InspectorError("Its “chosen” and “rejected” are not both text, or both messages.")
        if prompt is None:
            if isinstance(chosen, dict):
                raise InspectorError("It has no prompt.")
            shared = len(list(takewhile(bool, map(eq, chosen[:-1], rejected[:-1]))))
            if chosen[shared - 1] == " " and shared:  # a space belongs to the word after it
                shared -= 1
            return chosen[:shared], chosen[shared:]
        if isinstance(chosen, str):
            return prompt, [{"role": "assistant", "content": chosen}] if isinstance(prompt, list) else chosen
        return prompt if isinstance(prompt, list) else [{"role": "user", "content": _text(prompt)}], chosen


def pair_shape(record: Any) -> Shape | None:
    if not isinstance(record, dict) or not (record.get("chosen") and record.get("rejected")):
        return None
    # A chosen conversation of several messages repeats any prompt that is given as text.
    is_whole = isinstance(record["chosen"], list) and len(record["chosen"]) > 1
    names = ("prompt", "conversations", "instruction", "question")
    given = [it for it in names if record.get(it) is not None and (isinstance(record[it], list) or not is_whole)]
    return Shape(PAIRS, ({"prompt": given[0]} if given else {}) | {"completion": "chosen"})


def _alpaca_prompt(record: dict[str, Any]) -> str:
    system = f"{_text(record['system'])}\n\n" if record.get("system") else ""
    history = record.get("history") or []
    history = parse_json(history, "Its history") if isinstance(history, str) else history
    if not isinstance(history, list) or not all(isinstance(turn, list) and len(turn) == 2 for turn in history):
        raise InspectorError("Its “history” is not a list of pairs.")
    earlier = "".join(f"### Instruction:\n{_text(ask)}\n\n### Response:\n{_text(say)}\n\n" for ask, say in history)
    extra = f"### Input:\n{_text(record['input'])}\n\n" if record.get("input") else ""
    return f"{system}{earlier}### Instruction:\n{_text(record['instruction'])}\n\n{extra}### Response:\n"


def chosen_shape(columns: Mapping[str, str]) -> Shape:
    if set(columns) not in [set(parts) for parts in SHAPES.values()]:
        raise InspectorError("Choose a column for text, or one for messages, or one each for prompt and completion.")
    return Shape(CHOSEN, {part: column_name(column) for part, column in columns.items()})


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


def as_messages(value: Any) -> list[Any]:
    """A list of messages, from that, from one message, or from JSON."""
    messages = parse_json(value, "Its list of messages") if isinstance(value, str) else value
    if isinstance(messages, dict):
        return [messages]
    if not isinstance(messages, list):
        raise InspectorError("Its messages are not a list of objects.")
    return messages


def _messages(value: Any, keep_nulls: bool, needs_reply: bool = False) -> list[Message]:
    messages = value if type(value) is list else as_messages(value)
    chat: list[Message] = []
    has_reply = False
    for message in messages:
        if type(message) is not dict:
            raise InspectorError("Its messages are not a list of objects.")
        if "from" in messages[0]:
            role = SHAREGPT_ROLES.get(str(message.get("from")), message.get("from"))
            weight = {"weight": message["weight"]} if "weight" in message else {}
            message = {"role": role, "content": message.get("value"), **weight}
        if not keep_nulls and None in message.values():
            message = {key: item for key, item in message.items() if item is not None}
        role = message.get("role")
        has_content = message.get("content") is not None or message.get("tool_calls") or message.get("function_call")
        if not role or type(role) is not str or not has_content:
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
