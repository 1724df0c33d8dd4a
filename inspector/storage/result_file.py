"""The one stored form of every result: versioned JSON. It is described in docs/file-formats.md."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from inspector.common.errors import InspectorError, gist
from inspector.storage.files import parse_json
from inspector.storage.migrations import upgraded

VERSION = 1
"""A new field gets a default and leaves this alone. Any other change raises it, and needs a migration."""
LARGEST_FILE = 4 * 2**30

_FORMAT = "stop-inspector-"
_ENCODING = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex", ser_json_inf_nan="strings")

_Stored = TypeVar("_Stored")


def header(kind: str) -> dict[str, Any]:
    return {"format": _FORMAT + kind, "version": VERSION}


def dump(value: Any) -> bytes:
    """The JSON of a dataclass."""
    try:
        return _adapter(type(value)).dump_json((value,))[1:-1]
    except ValueError as error:
        raise InspectorError(f"This result cannot be written as JSON: {gist(error)}.") from None


def joined(report: Mapping[str, Any], fields: bytes) -> bytes:
    """One object from some keys and the JSON of others, without parsing a large result again."""
    content = json.dumps(report, separators=(",", ":")).encode()[:-1] + b"," + fields[1:]
    if len(content) > LARGEST_FILE:
        raise InspectorError(
            f"As JSON this result passes {LARGEST_FILE >> 30} GiB, and would not open. Export it as CSV."
        )
    return content


def parse_document(content: bytes, name: str, kinds: Collection[str]) -> tuple[str, dict[str, Any]]:
    """The kind of result, and its JSON as the current release would have written it."""
    document = parse_json(content, f"{name} is damaged or is not a Stop Inspector result. It")
    formats = {_FORMAT + kind: kind for kind in kinds}
    if not isinstance(document, dict) or not (kind := formats.get(str(document.get("format")))):
        raise InspectorError(f"{name} is not a Stop Inspector trace or other result: its “format” is not one of ours.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InspectorError(f"{name} is damaged: its “version” is missing or invalid.")
    if version > VERSION:
        raise InspectorError(
            f"{name} was saved by a newer Stop Inspector, in format version {version}. "
            f"This one reads up to version {VERSION}: upgrade to open it."
        )
    return kind, upgraded(kind, document)


def restore(result_type: type[_Stored], fields: Any, name: str) -> _Stored:
    """Fields that are absent take their defaults, and unknown ones are passed over."""
    try:
        restored: _Stored = _adapter(result_type).validate_json(json.dumps([fields]))[0]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "the top level"
        raise InspectorError(f"{name} is damaged at {place}: {first['msg'].rstrip('.')}.") from None
    except (OverflowError, RecursionError) as error:
        raise InspectorError(f"{name} is damaged: {gist(error)}.") from None
    return restored


def _new_adapter(result_type: Any) -> TypeAdapter[Any]:
    # pydantic takes settings for a container only, and then applies them to the dataclasses inside it.
    return TypeAdapter(tuple[result_type], config=_ENCODING)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(_new_adapter)
