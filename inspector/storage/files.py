"""Users' files, handled safely: bounded reads, whole writes, and cells that a spreadsheet will not run."""

import csv
import io
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import chardet

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import inert

# Unicode, and what spreadsheets save in the largest locales. Adding similar encodings makes short files ambiguous.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "cp949", "gb18030")


def write_whole(path: str | PathLike[str], content: bytes) -> None:
    """Write beside the file and then rename, so that a failure leaves the old content in place."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or device must not be replaced
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from None


def check_writable(path: str | PathLike[str]) -> None:
    """Refuse, before any work is done, a path that `write_whole` would fail on."""
    target = Path(path).expanduser()
    try:
        if target.is_dir():
            raise InspectorError(f"Cannot write {path}: it is a folder.")
        if target.is_file() or not target.exists():
            tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(target: Path, content: bytes) -> None:
    temporary = target.with_name(f".stop-inspector-{secrets.token_hex(8)}")
    try:
        temporary.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        temporary.write_bytes(content)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def read_bounded(path: str | PathLike[str], largest: int) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A pipe has no size to ask for, so the read is bounded too.
            content = b"" if (size := os.fstat(file.fileno()).st_size) > largest else file.read(largest + 1)
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error.strerror}.") from None
    if max(size, len(content)) > largest:
        raise InspectorError(f"{path} is larger than the limit of {largest >> 20:,} MiB.")
    return content


def decode_text(content: bytes, name: str) -> str:
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1)["encoding"]
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        raise InspectorError(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.") from None


def parse_json(content: str | bytes, name: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InspectorError(f"{name} is not valid JSON: {gist(error)}.") from None


def to_csv(columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(columns))
    writer.writeheader()
    writer.writerows({column: _as_cell(value) for column, value in row.items()} for row in rows)
    return table.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def _as_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    formula = value.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) or value.startswith("\t")
    return f"'{inert(value)}" if formula else inert(value)
