"""A row as LLaMA-Factory reads it: a system prompt, then questions and replies in strict turns."""

import json
import re
from typing import Any, NamedTuple

from inspector.analysis.audit.labelled_example import RowDroppedError, TrainerFailsError
from inspector.analysis.audit.trainers.chat_rows import json_in, message_keys, messages_in, text_in
from inspector.common.errors import InspectorError
from inspector.common.wording import quote

_MEDIA = ("images", "videos", "audios")
# For each key of the role, the roles that may ask and those that may reply.
_ROLES = {
    "from": (("human", "observation"), ("gpt", "function_call")),
    "role": (("user", "tool"), ("assistant", "function_call")),
}
_TAGGED_CALL = re.compile("<tool_call>(.*?)</tool_call>", re.DOTALL)
_THOUGHT = re.compile("<think>\n.*?\n</think>\n\n", re.DOTALL)


class Dialogue(NamedTuple):
    system: str
    """With any tools, as their JSON."""
    pairs: list[tuple[str, str]]
    has_tools: bool


def read_alpaca(record: dict[str, Any], prompt_column: str, reply_column: str) -> Dialogue:
    if not isinstance(reply := record.get(reply_column), str):
        raise RowDroppedError(f"Its “{reply_column}” is not text.")
    history = record["history"] if isinstance(record.get("history"), list) else []
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
        raise TrainerFailsError("Its “history” is not a list of pairs.")
    question = "\n".join(text_in(part, "prompt") for part in (record.get(prompt_column), record.get("input")) if part)
    return _dialogue(record, record.get("system"), [*history, (question, reply)], has_calls=False)


def read_chat(record: dict[str, Any], column: str) -> Dialogue:
    if isinstance(record.get(column), str):
        raise TrainerFailsError(f"Its “{column}” is text, not a list of messages.")
    messages, system = messages_in(record, column), record.get("system")
    role_key, content_key = message_keys(messages)
    if messages and messages[0].get(role_key) == "system":
        system, messages = messages[0].get(content_key), messages[1:]
    turns: list[tuple[Any, Any]] = []
    for message in messages:
        role, content = message.get(role_key), message.get(content_key)
        # These two steps are those of `formatting: openai`.
        if role == "assistant" and isinstance(calls := message.get("tool_calls"), list) and calls:
            functions = [call.get("function") if isinstance(call, dict) else None for call in calls]
            role, content = "function_call", json.dumps(functions, ensure_ascii=False, default=str)
        if role == "tool" and turns and turns[-1][0] == "tool":
            content = f"{turns.pop()[1]}\n{content}"
        turns.append((role, content))
    for number, (role, _) in enumerate(turns):
        if role not in (due := _ROLES[role_key][number % 2]):
            raise RowDroppedError(f"It has the role {quote(str(role))} where {quote(due[0])} is due.")
    if not turns or len(turns) % 2:
        raise RowDroppedError("It does not end with a reply.")
    calls = [text_in(content, "tool call") for role, content in turns if role == "function_call"]
    for call in calls:
        _check_call(call)
    contents = [content for _, content in turns]
    return _dialogue(record, system, list(zip(contents[::2], contents[1::2], strict=True)), has_calls=bool(calls))


def _dialogue(record: dict[str, Any], system: Any, pairs: list[Any], has_calls: bool) -> Dialogue:
    texts = [(text_in(question, "message"), text_in(reply, "message")) for question, reply in pairs]
    for column in _MEDIA:
        if record.get(column):
            raise InspectorError(f"It has {column}, whose tokens the audit cannot count.")
    tools = json_in(record.get("tools") or None, "list of tools")
    listing = json.dumps(tools, ensure_ascii=False, default=str) if tools else ""
    return Dialogue(text_in(system or "", "system prompt") + listing, texts, has_calls or bool(tools))


def _check_call(text: str) -> None:
    tagged = _TAGGED_CALL.search(text)
    parsed = json_in(tagged[1] if tagged else _THOUGHT.sub("", text), "tool call")
    for call in parsed if isinstance(parsed, list) else [parsed]:
        if not isinstance(call, dict) or not {"name", "arguments"} <= call.keys():
            raise TrainerFailsError("Its tool call has no name or no arguments.")
