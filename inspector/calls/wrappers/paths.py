"""Dotted paths into a row, such as `metadata.team` or `calls.0.response`."""

import re

from msgspec import Raw

from inspector.calls.wrappers.row import Row, body, is_object, plain_name
from inspector.storage.raw_json import is_list, split_list, split_object

_INDEX = re.compile(r"-?[0-9]{1,9}")


def steps_of(path: str) -> list[str]:
    return re.sub(r"\[(-?[0-9]+)]", r".\1", path.strip()).split(".")


def look_up(row: Row, steps: list[str]) -> Raw | None:
    """None if the row has no such path. A key may hold dots, and JSON in a string is entered too."""
    key = ""
    for taken, step in enumerate(steps, 1):
        key = f"{key}.{step}" if key else step
        if (value := row.get(key)) is None:
            name = plain_name(key)
            value = next((it for other, it in row.items() if plain_name(other) == name), None)
        if value is not None and (found := _inside(value, steps[taken:])) is not None:
            return found
    return None


def _inside(value: Raw, steps: list[str]) -> Raw | None:
    if not steps:
        return value
    if (held := body(value)) is None:
        return None
    if is_object(held):
        return look_up(split_object(held), steps)
    if is_list(held) and _INDEX.fullmatch(steps[0]):
        items, index = split_list(held), int(steps[0])
        return _inside(items[index], steps[1:]) if -len(items) <= index < len(items) else None
    return None
