"""JSON that is split one level at a time, so that what nobody reads is never built."""

import json
import re
from collections.abc import Callable

import msgspec
from msgspec import Raw

from inspector.common.errors import InspectorError
from inspector.storage.files import parse_json

NOT_JSON = (ValueError, RecursionError)
"""What msgspec raises: its DecodeError and a UnicodeDecodeError are both ValueErrors."""
split_object = msgspec.json.Decoder(dict[str, Raw]).decode
split_list = msgspec.json.Decoder(list[Raw]).decode
_ANY_VALUE = msgspec.json.Decoder(Raw)
_LIST_OF_OBJECTS = re.compile(rb"\[\s*[{\]]")
_PARTS_OF_A_ROW = {"messages", "conversations"}


def is_json(content: bytes | Raw) -> bool:
    try:
        _ANY_VALUE.decode(content)
    except NOT_JSON:
        return False
    return True


def strict_json(content: bytes | Raw, name: str) -> bytes:
    """JSON as Python writes it, in the form that msgspec takes: NaN becomes null, and half a character U+FFFD."""
    value = parse_json(bytes(content), name)
    try:
        whole = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return msgspec.json.encode(json.loads(whole))
    except RecursionError:
        raise InspectorError(f"{name} is nested too deeply.") from None


def document_rows(content: bytes, name: str, is_row: Callable[[Raw], bool]) -> list[Raw]:
    """The items of a list or of an object around one list, or else the values that follow one another."""
    try:
        values = _ANY_VALUE.decode_lines(content)
    except NOT_JSON:
        values = [Raw(strict_json(content, name))]
    if len(values) != 1 or is_row(values[0]):
        return values
    try:
        if memoryview(values[0])[:1] == b"[":
            return split_list(values[0])
        lists = {key: it for key, it in split_object(values[0]).items() if _LIST_OF_OBJECTS.match(it)}
    except NOT_JSON:
        return values
    lists = {key: it for key, it in lists.items() if len(it) > len("[]")} or lists
    return split_list(*lists.values()) if len(lists) == 1 and not lists.keys() & _PARTS_OF_A_ROW else values
