"""JSON that is split one level at a time, so that what nobody reads is never built."""

import json
import re
from collections.abc import Callable
from itertools import count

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
MOST_ITEMS = 2_000_000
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
    if not is_json(content):
        if len(content) > 2 * MOST_ITEMS:
            _check_items(content, name, in_list=False)
        try:
            return _ANY_VALUE.decode_lines(content)
        except NOT_JSON:
            content = strict_json(content, name)
    whole = _ANY_VALUE.decode(content)
    try:
        items = None if is_row(whole) else _only_list(whole)
    except NOT_JSON:
        items = None
    if items is None:
        return [whole]
    if len(items) > 2 * MOST_ITEMS:
        _check_items(items, name, in_list=True)
    return split_list(items)


def is_list(value: bytes | Raw) -> bool:
    return memoryview(value)[0] == ord("[")


def _only_list(whole: Raw) -> Raw | None:
    if is_list(whole):
        return whole
    lists = {key: it for key, it in split_object(whole).items() if _LIST_OF_OBJECTS.match(it)}
    lists = {key: it for key, it in lists.items() if len(it) > len("[]")} or lists
    return next(iter(lists.values())) if len(lists) == 1 and not lists.keys() & _PARTS_OF_A_ROW else None


def _check_items(content: bytes | Raw, name: str, in_list: bool) -> None:
    """Count before splitting, since tiny items take 30 times their size once split."""
    numbers = count(1)

    class Item(msgspec.Struct, gc=False):
        def __post_init__(self) -> None:
            if next(numbers) > MOST_ITEMS:
                raise ValueError

    try:
        if in_list:
            msgspec.json.decode(content, type=list[Item])
        else:
            msgspec.json.Decoder(Item | list[Item]).decode_lines(content)
    except msgspec.ValidationError:
        raise InspectorError(
            f"{name} must hold JSON objects, {MOST_ITEMS:,} at most. JSONL may have any number of rows."
        ) from None
    except NOT_JSON:
        pass  # the caller's own reading says where
