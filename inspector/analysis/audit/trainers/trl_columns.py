"""Whether TRL 1.21 can read a row's columns as they are."""

from typing import Any

from inspector.analysis.audit.row_formats import PAIRS, SHAREGPT_ROLES, Shape, as_messages
from inspector.common.wording import listed, quote

_CHAT_COLUMNS = ("prompt", "chosen", "rejected", "completion", "messages")


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and "role" in value[0]


def is_sharegpt(record: dict[str, Any]) -> bool:
    turns = record.get("conversations")
    return isinstance(turns, list) and bool(turns) and isinstance(turns[0], dict) and "from" in turns[0]


def misses_question(shape: Shape) -> bool:
    """DPOTrainer takes the question from `prompt`, or else from the start that both replies share."""
    return shape.name == PAIRS and shape.columns.get("prompt", "prompt") != "prompt"


def refusal(shape: Shape, record: dict[str, Any], assistant_only: bool) -> str | None:
    """Why TRL raises an error on a file of such rows, or is left with none of them."""
    columns = shape.columns
    if shape.name == "Alpaca":
        return "It has no reader for Alpaca's columns, and looks for one called “text”."
    if misses_question(shape):
        is_readable = isinstance(record["chosen"], str) or is_chat(record["chosen"])
        return None if is_readable else "It reads “chosen” only as text, or as a list of messages with “role”."
    if "input_ids" in columns:
        return None
    if "prompt" in record and "completion" not in columns:
        return "Any column called “prompt” makes it look for one called “completion”."
    if shape.name == "ShareGPT":
        if not is_sharegpt(record):
            return "It reads “conversations” only as a list of objects with “from” and “value”."
        return "With assistant_only_loss it does not take ShareGPT's columns for a chat." if assistant_only else None
    for part, column in columns.items():
        if (part == "messages" or isinstance(record[column], list | dict)) and not is_chat(record[column]):
            return f"It reads {quote(column)} only as a list of objects with “role” and “content”."
    present = [name for name in _CHAT_COLUMNS if name in record]
    if len({is_chat(record[name]) for name in present}) > 1:
        return (
            f"It decides whether rows are chats by any one of {listed(map(quote, present))}, and only some of those "
            "hold messages. Which one it looks at can change from run to run."
        )
    return None


def unconverted_roles(record: dict[str, Any]) -> list[str]:
    roles = (str(turn.get("from")) for turn in as_messages(record["conversations"]))
    return [role for role in dict.fromkeys(roles) if role in SHAREGPT_ROLES]
