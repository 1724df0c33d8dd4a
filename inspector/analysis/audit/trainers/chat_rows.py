"""Reading a row as strictly as axolotl and LLaMA-Factory do: what they cannot read, they raise an error on."""

from typing import Any

from inspector.analysis.audit.labelled_example import TrainerFailsError
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.common.errors import InspectorError, check_text
from inspector.storage.files import parse_json
from inspector.trace.settings import LONGEST_PROMPT


def learns_prompts(recipe: Recipe, trainer: str) -> bool:
    """Both trainers have one setting for prompts and users' turns, and none for the other switches."""
    if not recipe.append_eos or recipe.mask_pad_id:
        raise InspectorError(f"{trainer} has no setting that leaves out EOS or masks the pad token's id.")
    return not (recipe.mask_prompt and recipe.assistant_only)


def text_in(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TrainerFailsError(f"Its {name} is not text.")
    check_text(f"Its {name}", value, LONGEST_PROMPT)
    return value


def json_in(value: Any, name: str) -> Any:
    """Parsed, if it is text."""
    try:
        return parse_json(value, f"Its {name}") if isinstance(value, str) else value
    except InspectorError as error:
        raise TrainerFailsError(str(error)) from error


def messages_in(record: dict[str, Any], column: str) -> list[dict[str, Any]]:
    messages = json_in(record.get(column), "list of messages")
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise TrainerFailsError(f"Its “{column}” is not a list of messages.")
    return messages


def message_keys(messages: list[dict[str, Any]]) -> tuple[str, str]:
    """The keys of a message's role and its content."""
    return ("from", "value") if messages and "from" in messages[0] else ("role", "content")
