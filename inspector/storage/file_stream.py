"""A file, upload or pipe, gzipped or not, read once from its start."""

import gzip
import io
import os
import stat
import zlib
from contextlib import suppress
from typing import Any, BinaryIO, TextIO

from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent

BLOCK = 2**20
# Logs shrink some 5 to 50 times. A file made to swell shrinks 1,000 times.
MOST_EXPANSION, ALWAYS_EXPANDED, LARGEST_EXPANDED = 200, 64 * 2**20, 2 * 2**30
_GZIP = b"\x1f\x8b"


class DamagedGzipError(InspectorError):
    """Raised once all that came before the damage has been read."""


class FileStream(io.RawIOBase):
    """Fills each block that it is asked for, so that `peek` on a buffer around it sees the file's opening."""

    def __init__(self, file: BinaryIO, name: str, progress: Progress = silent) -> None:
        self._file, self._name, self._progress, self._size = file, name, progress, _size(file)
        buffered = self._buffered = io.BufferedReader(file)  # type: ignore[type-var]
        self.is_gzip = buffered.peek(2).startswith(_GZIP)
        self._source = gzip.GzipFile(fileobj=buffered) if self.is_gzip else buffered
        self.damage: str | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, block: Any) -> int:
        self._progress(f"Reading {self._name}", min(self._file.tell() / self._size, 1) if self._size else None)
        filled, view = 0, memoryview(block)
        try:
            while not self.damage and filled < len(view) and (size := self._source.readinto1(view[filled:])):
                filled += size
        except EOFError:
            self.damage = "The gzip file ends early, so the rows from here on are missing."
        except (gzip.BadGzipFile, zlib.error):
            self.damage = "The gzip file is damaged, so rows from here on are missing, and earlier ones may be wrong."
        if self.damage and not filled:
            raise DamagedGzipError(self.damage)
        return filled

    def close(self) -> None:
        """The file stays open for whoever opened it."""
        with suppress(ValueError):  # it is closed already
            self._buffered.detach()
        super().close()


class Utf8Stream(io.RawIOBase):
    """Text as UTF-8. What its own encoding could not decode stays invalid."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._pending = text, bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, block: Any) -> int:
        try:
            while len(self._pending) < len(block) and (line := self._text.readline(BLOCK)):
                self._pending += line.encode(errors="surrogatepass")
        except DamagedGzipError:
            if not self._pending:
                raise
        size = min(len(block), len(self._pending))
        block[:size] = self._pending[:size]
        del self._pending[:size]
        return size


def _size(file: BinaryIO) -> int | None:
    """None for a pipe."""
    if isinstance(file, io.BytesIO):
        return len(file.getvalue())
    status = os.fstat(file.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def check_expansion(upload: bytes, name: str) -> None:
    """Refuse a gzip that swells, before any time is spent on its rows."""
    if not upload.startswith(_GZIP):
        return
    limit = min(max(MOST_EXPANSION * len(upload), ALWAYS_EXPANDED), LARGEST_EXPANDED)
    size, block = 0, bytearray(BLOCK)
    with FileStream(io.BytesIO(upload), name) as stream, suppress(DamagedGzipError):
        while size <= limit and (filled := stream.readinto(block)):
            size += filled
    if size > limit:
        raise InspectorError(
            f"{name} expands to more than {limit >> 20:,} MiB, the limit for an upload of its size. "
            "The command line reads a file of any size."
        )
