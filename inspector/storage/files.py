"""Users' files, handled safely: bounded reads, whole writes, and text in the encoding that it was saved in."""

import codecs
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import chardet
from chardet.registry import lookup_encoding

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import quote

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What spreadsheets save on Windows. With DOS, Mac and ISO encodings too, far more short files are misread.
_WINDOWS = ("cp874", "cp932", "cp949", "cp950", "gb18030", *(f"cp{page}" for page in range(1250, 1258)))


def write_whole(path: str | PathLike[str], content: bytes) -> None:
    with writing_whole(path) as file:
        file.write(content)


@contextmanager
def writing_whole(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside the file and then rename, so that a failure leaves the old content in place."""
    target = Path(path).expanduser()
    try:
        is_special = target.exists() and not target.is_file()  # a pipe or device must not be replaced
        with target.open("wb") if is_special else _replacing(target.resolve()) as file:
            yield file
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


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    temporary = target.with_name(f".stop-inspector-{secrets.token_hex(8)}")
    try:
        temporary.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        with temporary.open("wb") as file:
            yield file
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


def choose_encoding(content: bytes, given: str | None = None) -> str:
    """The encoding that the user named, or else the one that chardet finds."""
    if named := named_encoding(given):
        return named
    found = chardet.detect(
        content,
        max_bytes=len(content) or 1,
        include_encodings=("ascii", *_UNICODE, *_WINDOWS),
        compat_names=False,
    )
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])


def named_encoding(given: str | None) -> str | None:
    if not (given := (given or "").strip()):
        return None
    with suppress(LookupError, ValueError):
        if lookup_encoding(name := codecs.lookup(given).name):  # Python also has codecs such as hex and punycode
            return "utf-8-sig" if name == "utf-8" else name  # a byte order mark is not text
    raise InspectorError(f"There is no encoding called {quote(given)}. Try utf-8 or windows-1252.")


def encoding_note(encoding: str | None) -> str:
    """A sentence for any encoding but Unicode, since only those can be mistaken for one another."""
    if encoding is None or encoding in _UNICODE:
        return ""
    return f"Decoded as {encoding.replace('cp125', 'Windows-125')}; if letters look wrong, name another encoding."


def decode_text(content: bytes, name: str, encoding: str | None = None) -> str:
    encoding = choose_encoding(content, encoding)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InspectorError(
            f"{name}, line {line}: byte 0x{error.object[error.start]:02X} is not {encoding.removesuffix('-sig')} "
            "text. Remove it, name the file's encoding, or save it as UTF-8."
        ) from None


def parse_json(content: str | bytes, name: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InspectorError(f"{name} is not valid JSON: {gist(error)}.") from None
