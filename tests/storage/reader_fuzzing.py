"""Damaged and swollen files for both readers, under caps: `python -m tests.storage.reader_fuzzing ROUNDS`."""

import io
import json
import random
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from inspector import InspectorError
from inspector.storage.dataset_files import DataFile
from inspector.storage.prompt_files import parse_prompts

CHAT = [{"role": "user", "content": "Où est le café ?"}, {"role": "assistant", "content": "Là."}]
PIECES = [*(bytes([it]) for it in b'",;\t\r\n[]{}:\\\0\xff\x92'), b"\xff\xfe", b"text", b"\\ud800", b"9" * 5000]


def parquet(column):
    file = io.BytesIO()
    pq.write_table(pa.table({"text": column}), file, compression="zstd", store_schema=False)
    return file.getvalue()


def repeated(text, times):
    return pa.DictionaryArray.from_arrays([0] * times, [text])


def swollen_files():
    for depth in (200, 900, 100_000):
        nested = "[" * depth + "]" * depth
        for name in ("a.json", "a.jsonl"):
            yield name, nested.encode()
            yield name, f'{{"messages": [{{"role": "user", "content": {nested}}}]}}'.encode()
            yield name, f'{{"instruction": "a", "input": {nested}}}'.encode()
        yield "a.csv", f'messages\n[{{"role": "user", "content": {nested}}}]'.encode()
    for name in ("a.txt", "a.csv", "a.jsonl"):
        yield name, b"text\n" + b"a" * 30_000_000
        yield name, b"text\n" + b"\n" * 1_000_000
    yield "a.csv", b"text," * 100_000
    yield "a.parquet", parquet(repeated("a" * 2_000_000, 1024))
    yield "a.parquet", parquet(["a" * 40_000_000])
    yield "a.parquet", parquet(pa.ListArray.from_arrays([0, 5_000_000], pa.nulls(5_000_000, pa.int64())))
    yield "a.parquet", parquet(pa.ListArray.from_arrays([0, 4000], repeated("a" * 1_000_000, 4000)))


def damaged_files(rounds):
    line = json.dumps({"messages": CHAT, "text": "a"}, ensure_ascii=False)
    sound = {
        "a.txt": "Où ?\nb".encode("utf-16"),
        "a.csv": 'Title\nid;text\n1;"Où;\nb"\n2;c'.encode("cp1252"),
        "a.json": f"[{line}, {line}]".encode(),
        "a.jsonl": f"{line}\n{line}".encode(),
        "a.parquet": parquet([CHAT, CHAT]),
    }
    for at in range(len(content := sound["a.parquet"])):  # some damage to its metadata can abort pyarrow
        for byte in ((content[at] + 1) % 256, content[at] ^ 16):
            yield "a.parquet", content[:at] + bytes([byte]) + content[at + 1 :], None
    draw = random.Random(0)
    for _ in range(rounds):
        name = draw.choice(list(sound))
        content = bytearray(sound[name])
        for _ in range(draw.randint(1, 4)):
            at, piece = draw.randrange(len(content) + 1), draw.choice([*PIECES, draw.randbytes(1)])
            content[at : at + draw.choice([0, len(piece), 5])] = piece
        yield name, bytes(content), draw.choice([None, None, None, "utf-8", "utf-16", "utf-32", "cp932"])


def read(name, content, encoding=None):
    """Anything but an InspectorError ends the process."""
    with suppress(InspectorError):
        file = parse_prompts(content, name, encoding=encoding)
        assert file.description
        assert all(file.prompts)
    with suppress(InspectorError):
        for record in DataFile(name, content).table(["text", "messages"], encoding).records():
            assert record.place


if __name__ == "__main__":
    import resource  # not on Windows

    # The hard cap protects the machine. The test judges the peak, since pyarrow reports a failed allocation politely.
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))
    for case in swollen_files():
        read(*case)
    for case in damaged_files(int(sys.argv[1])):
        read(*case)
    print(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024)
