"""A row of a log, split into its fields, and the values in them."""

import ast
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw

from inspector.calls.call import Call, Json
from inspector.common.errors import InspectorError
from inspector.storage.raw_json import NOT_JSON, is_json, strict_json

Row = dict[str, Raw]
Reading = tuple[list[Call], Json | None]
"""A row's calls, and the provider's own response if the row has one."""
Reader = Callable[[Row], Reading]

MISSING = ""
"""The key for a field that a row lacks. No row that is read has it."""
NULL = Raw(b"null")
_OBJECT, _STRING = ord("{"), ord('"')
_HELD_JSON = re.compile(rb'"(?: |\\[nrt])*(?:[{\[]|\\"(?:data:|event:|:|{))')  # the last is a stream's text, as JSON
_NOTHING = re.compile(rb'null|""|{\s*}|\[\s*]')
_GROUPED_DIGITS = re.compile(r"[1-9][0-9]{0,2}([,.\s][0-9]{3})+")
_LONGEST_PYTHON_VALUE = 2**20
_SECONDS = (1e8, 1e11)  # from 1973 on; a smaller number is a duration
_SEPARATORS = str.maketrans("", "", " _-@")
_decode = msgspec.json.Decoder().decode


def plain_name(key: str) -> str:
    """The same for requestBody, request_body and "Request Body"."""
    return key.lower().translate(_SEPARATORS)


class Columns:
    """A row's keys. Rows with the same keys have the same wrapper, so it is looked for once."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = list(keys)
        self._by_name = {plain_name(key): key for key in self.keys}

    def find(self, *spellings: str) -> str:
        """The key of the first spelling that the row has, or `MISSING`."""
        for spelling in spellings:
            if key := spelling if spelling in self.keys else self._by_name.get(plain_name(spelling)):
                return key
        return MISSING

    def have(self, *names: str) -> bool:
        return all(map(self.find, names))


def is_object(value: Json) -> bool:
    return memoryview(value)[0] == _OBJECT


def is_string(value: Json) -> bool:
    return memoryview(value)[0] == _STRING


def body(value: Raw | None) -> Raw | None:
    """A request or response, taken out of the string that a table holds it in. None for an empty one."""
    if value is None or (len(value) > len("{ }") and is_object(value)):
        return value
    if _HELD_JSON.match(value):
        value = _held_json(_decode(value).strip()) or value
    return None if _NOTHING.fullmatch(value) else value


def _held_json(text: str) -> Raw | None:
    if is_json(content := text.encode()):
        return Raw(content)
    try:
        return Raw(strict_json(content, "It"))
    except InspectorError:
        if "'" not in text[:4] or len(text) > _LONGEST_PYTHON_VALUE:
            return None
    try:  # pandas writes a column of dicts to CSV as Python does
        return Raw(msgspec.json.encode(ast.literal_eval(text)))
    except (*NOT_JSON, SyntaxError, TypeError, MemoryError):
        return None


def parsed(value: Raw | None) -> Any:
    """A field as Python objects, also if it is JSON in a string."""
    return None if (held := body(value)) is None else _decode(held)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: Raw | None) -> str | None:
    """A string itself, and any other value as JSON."""
    if value is None or value == NULL:
        return None
    return _decode(value) if is_string(value) else bytes(value).decode()


def as_count(value: Raw | None) -> int | None:
    """A whole number, which a table may hold as "1200", "1200.0" or "1,200"."""
    if value is None:
        return None
    number = _decode(value)
    if isinstance(number, str) and _GROUPED_DIGITS.fullmatch(number.strip()):
        number = re.sub(r"\D", "", number)
    if type(number) is not int:
        try:
            number = msgspec.convert(number.strip() if isinstance(number, str) else number, int, strict=False)
        except msgspec.ValidationError:
            return None
    return int(number) if 0 <= number < 2**53 else None


def as_time(value: Raw | None) -> float | None:
    """Seconds since 1970, from seconds, ms, µs, ns or ISO 8601. A time with no zone is taken as UTC."""
    time = None if value is None else _decode(value)
    try:
        if isinstance(time, str) and ("-" in time or ":" in time):
            moment = datetime.fromisoformat(time.strip().removesuffix(" UTC"))
            time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return time if _SECONDS[0] <= time < _SECONDS[1] else None
        number = float(time)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        return None
    for per_second in (1, 1e3, 1e6, 1e9):
        if _SECONDS[0] <= number / per_second < _SECONDS[1]:
            return number / per_second
    return None


def to_json(value: Any) -> Raw:
    return Raw(msgspec.json.encode(value))
