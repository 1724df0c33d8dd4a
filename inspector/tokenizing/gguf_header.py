"""A bounded reader of a GGUF file's header. `gguf.GGUFReader` trusts every count, and makes an array of each item."""

import math
import os
import struct
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, GGUFValueType, Keys

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import quote

LARGEST_HEADER = 128 * 2**20
MOST_ITEMS = 4_000_000
"""In all arrays together. A vocabulary of 262,000 tokens with its scores, types and merges has about 1,300,000."""
MOST_ENTRIES = 65_536
"""Keys, tensors, or arrays inside arrays."""
_MOST_DEPTH = 8
_MOST_DIMENSIONS = 8
_VERSIONS = (2, 3)
_NUMBER_FORMATS = {
    GGUFValueType.UINT8: "B",
    GGUFValueType.INT8: "b",
    GGUFValueType.UINT16: "H",
    GGUFValueType.INT16: "h",
    GGUFValueType.UINT32: "I",
    GGUFValueType.INT32: "i",
    GGUFValueType.UINT64: "Q",
    GGUFValueType.INT64: "q",
    GGUFValueType.FLOAT32: "f",
    GGUFValueType.FLOAT64: "d",
    GGUFValueType.BOOL: "?",
}


class _DamageError(Exception):
    """What is wrong with the part that is being read."""


class TensorInfo(NamedTuple):
    shape: tuple[int, ...]
    """Fastest-moving first, the reverse of numpy's order."""
    kind: int
    offset: int
    """From the start of the tensors' data."""


class Header(NamedTuple):
    path: Path
    metadata: dict[str, Any]
    tensors: dict[str, TensorInfo]
    data_start: int

    def floats(self, tensor: TensorInfo) -> list[float]:
        """The values of a small float32 tensor."""
        if tensor.kind != GGMLQuantizationType.F32 or (count := math.prod(tensor.shape)) > MOST_ENTRIES:
            raise unreadable(self.path, "a tensor of settings is not a short list of float32")
        with self.path.open("rb") as file:
            file.seek(self.data_start + tensor.offset)
            return list(struct.unpack(f"<{count}f", file.read(4 * count)))


def read_metadata(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """The values of those of these keys that the file has."""
    return read_header(path, keys.__contains__).metadata


def read_header(path: Path, is_wanted: Callable[[str], bool]) -> Header:
    try:
        if not path.is_file():  # opening a pipe would wait for good
            raise unreadable(path, "there is no such file")
        with path.open("rb") as file:
            reader = _Reader(file)
            return Header(path, *reader.header(is_wanted))
    except OSError as error:
        raise unreadable(path, gist(error)) from error
    except _DamageError as error:
        raise unreadable(path, f"{reader.part} {error}") from None


def unreadable(path: Path, cause: str) -> InspectorError:
    return InspectorError(f"{path} cannot be read as GGUF: {cause}.")


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size, self._offset = file, os.fstat(file.fileno()).st_size, 0
        self._order, self._items, self._inner_arrays = "<", 0, 0
        self.part = "it"

    def header(self, is_wanted: Callable[[str], bool]) -> tuple[dict[str, Any], dict[str, TensorInfo], int]:
        if self._take(4) != b"GGUF":
            raise _DamageError('does not start with "GGUF"')
        version = self._take(4)
        self._order = "<" if any(version[:2]) else ">"  # nothing else marks a big-endian file
        if (number := struct.unpack(self._order + "I", version)[0]) not in _VERSIONS:
            raise _DamageError(f"is version {number}, and only 2 and 3 are known")
        tensors, pairs = self._count("Q", "tensors", MOST_ENTRIES), self._count("Q", "keys", MOST_ENTRIES)
        values: dict[str, Any] = {}
        for index in range(pairs):
            self.part = f"key {index + 1}"
            key = self._text()
            self.part = quote(key[:100])
            if key in values:
                raise _DamageError("occurs twice")
            values[key] = self._value(self._kind(), keep=is_wanted(key) or key == Keys.General.ALIGNMENT)
        table, data_start = self._tensors(tensors, values.get(Keys.General.ALIGNMENT, GGUF_DEFAULT_ALIGNMENT))
        return {key: value for key, value in values.items() if is_wanted(key)}, table, data_start

    def _tensors(self, count: int, alignment: Any) -> tuple[dict[str, TensorInfo], int]:
        """Their places in the file show an unfinished download."""
        self.part = quote(Keys.General.ALIGNMENT)
        if type(alignment) is not int or alignment < 1 or alignment.bit_count() != 1:
            raise _DamageError("is not a power of two")
        self.part, end, table = "the list of tensors", 0, {}
        for _ in range(count):
            name = self._take(self._number("Q")).decode(errors="replace")
            shape = self._numbers("Q", self._count("I", "dimensions", _MOST_DIMENSIONS))
            table[name] = tensor = TensorInfo(shape, self._number("I"), self._number("Q"))
            # A type newer than the gguf package counts as empty.
            block_length, block_bytes = GGML_QUANT_SIZES.get(tensor.kind, (1, 0))  # type: ignore[call-overload]
            end = max(end, tensor.offset + math.prod(shape) * block_bytes // block_length)
        data_start = self._offset + -self._offset % alignment
        if count and (needed := data_start + end) > self._size:
            raise _DamageError(f"needs {needed:,} bytes, and the file is cut short at {self._size:,}")
        return table, data_start

    def _value(self, kind: GGUFValueType, keep: bool, depth: int = 0) -> Any:
        """Text that is not kept is not decoded, so a flaw in it stops nothing."""
        if kind == GGUFValueType.STRING:
            return self._text() if keep else len(self._take(self._number("Q")))
        if kind != GGUFValueType.ARRAY:
            return self._number(_NUMBER_FORMATS[kind])
        self._inner_arrays += bool(depth)
        if depth > _MOST_DEPTH or self._inner_arrays > MOST_ENTRIES:
            raise _DamageError("nests too many arrays")
        kind, count = self._kind(), self._number("Q")
        if count > self._size - self._offset:
            raise _DamageError(f"claims {count:,} items, in a file of {self._size:,} bytes")
        self._items += count
        if self._items > MOST_ITEMS:
            raise _DamageError(f"takes the metadata past its limit of {MOST_ITEMS:,} items")
        if kind in _NUMBER_FORMATS:
            items = list(self._numbers(_NUMBER_FORMATS[kind], count))
        else:
            items = [self._value(kind, keep, depth + 1) for _ in range(count)]
        return items if keep else None

    def _kind(self) -> GGUFValueType:
        number = self._number("I")
        try:
            return GGUFValueType(number)
        except ValueError:
            raise _DamageError(f"has the unknown type {number}") from None

    def _text(self) -> str:
        try:
            return self._take(self._number("Q")).decode()
        except UnicodeDecodeError as error:
            place = self._offset - len(error.object) + error.start
            raise _DamageError(f"is not valid UTF-8 at byte {place:,}") from None

    def _count(self, code: str, things: str, most: int) -> int:
        count: int = self._number(code)
        if count > most:
            raise _DamageError(f"claims {count:,} {things}; the limit is {most:,}")
        return count

    def _number(self, code: str) -> Any:
        layout = self._order + code
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def _numbers(self, code: str, count: int) -> tuple[Any, ...]:
        layout = f"{self._order}{count}{code}"
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def _take(self, length: int) -> bytes:
        self._offset += length
        if LARGEST_HEADER < self._offset <= self._size:
            raise _DamageError(f"takes the metadata past its limit of {LARGEST_HEADER // 2**20} MiB")
        if self._offset > self._size or len(data := self._file.read(length)) < length:
            raise _DamageError(f"runs past the end of the file, which has {self._size:,} bytes")
        return data
