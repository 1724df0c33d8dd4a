"""A result without the absolute paths of the machine that made it, for exports that are passed around."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

_PATH_FIELDS = ("name", "tokenizer", "file", "files")
_VERBATIM_FIELDS = ("steps", "prompt", "prompts", "answer", "answers", "candidates", "template_args", "brakes")

_T = TypeVar("_T")


def without_paths(result: _T) -> _T:
    """A folder keeps its name, and its parent's if two share one. Prompts and output are left as they are."""
    if not (paths := sorted(set(_absolute_paths(result)), key=len, reverse=True)):
        return result
    names = Counter(Path(path).name for path in paths)
    short = {path: "/".join(Path(path).parts[1:][-1 if names[Path(path).name] == 1 else -2 :]) for path in paths}
    shortened: _T = _shortened(result, short)
    return shortened


def _parts(value: Any) -> dict[str, Any]:
    return {it.name: getattr(value, it.name) for it in fields(value) if it.init and it.name not in _VERBATIM_FIELDS}


def _absolute_paths(value: Any) -> Iterator[str]:
    if is_dataclass(value):
        for name, part in _parts(value).items():
            if name in _PATH_FIELDS:
                paths = part if isinstance(part, tuple) else (part,)
                yield from (it for it in paths if isinstance(it, str) and Path(it).is_absolute() and Path(it).name)
            yield from _absolute_paths(part)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _absolute_paths(item)


def _shortened(value: Any, short: dict[str, str]) -> Any:
    if type(value) is str:
        for path, name in short.items():
            value = value.replace(path, name)
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _shortened(part, short) for name, part in _parts(value).items()})
    if type(value) is dict:
        return {key: _shortened(item, short) for key, item in value.items()}
    return type(value)(_shortened(item, short) for item in value) if type(value) in (list, tuple) else value
