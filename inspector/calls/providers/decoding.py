"""Typed decoding of a provider's JSON, in which one odd field costs that field and not the call."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Raw, Struct

from inspector.calls.call import Json

T = TypeVar("T")
ABSENT = Raw(b"null")
"""The default of a field that is kept unparsed."""
_LATEST_SECONDS = 1e11  # a larger time is in milliseconds


class Fields(Struct, gc=False):
    """The fields that we need of one object. Every field has a default. With none, the object is skipped."""


def decode(data: Json, kind: type[T], tolerant: bool = True) -> T:
    """Raises ValueError if `data` is no JSON, or nothing like `kind`."""
    try:
        decoded: T = _decoder(kind).decode(data)
    except (ValueError, RecursionError):
        data = repaired(data)
        decoded = _salvage(data, kind) if tolerant else _decoder(kind).decode(data)
        if decoded is None:
            raise ValueError("it has another shape") from None
    return decoded


def repaired(data: Json) -> bytes:
    """Without what Python writes and msgspec refuses: lone surrogates, NaN and Infinity. Also mends bad UTF-8."""
    try:
        value = json.loads(bytes(data).decode("utf-8-sig", "replace"), parse_constant=lambda _: None, strict=False)
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def arguments_text(arguments: object) -> str:
    """A tool's arguments, which some APIs send as text and others parsed."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return msgspec.json.format(msgspec.json.encode(arguments), indent=0).decode()


def free_form_arguments(text: str | None) -> str:
    """A custom tool takes plain text, which must not be taken for broken JSON."""
    return arguments_text({"input": text or ""})


def seconds(time: float | str | None) -> float | None:
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return None
        time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if time is None or not 0 < time < 1000 * _LATEST_SECONDS:
        return None
    return time if time < _LATEST_SECONDS else time / 1000


def union_members(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


_decoder: Callable[[Any], "msgspec.json.Decoder[Any]"] = cache(partial(msgspec.json.Decoder, strict=False))


_fields = cache(msgspec.structs.fields)


def _salvage(data: Json, kind: Any) -> Any:
    """As much of `data` as fits `kind`, or None."""
    try:
        return _decoder(kind).decode(data)
    except msgspec.ValidationError:
        first = bytes(data)[:1]
    for member in union_members(kind):
        if first == b"[" and get_origin(member) is list:
            items = (_salvage(item, get_args(member)[0]) for item in _decoder(list[Raw]).decode(data))
            return [item for item in items if item is not None]
        if first == b"{" and isinstance(member, type) and issubclass(member, Struct):
            given = _decoder(dict[str, Raw]).decode(data)
            found = {
                it.name: _salvage(given[it.encode_name], it.type) for it in _fields(member) if it.encode_name in given
            }
            return member(**{name: value for name, value in found.items() if value is not None})
    return None
