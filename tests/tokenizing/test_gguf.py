import random
import struct
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest

from inspector import InspectorError
from inspector.tokenizing import gguf_header
from inspector.tokenizing.gguf_header import read_metadata
from inspector.tokenizing.gguf_metadata import read_gguf

KEYS = gguf.Keys.Tokenizer
TEMPLATE = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"


def written(path, more=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["a", "終", "<end>"])
    writer.add_token_types([gguf.TokenType.NORMAL, gguf.TokenType.NORMAL, gguf.TokenType.CONTROL])
    writer.add_token_scores([0.0, -1.5, 2.0])
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(True)
    writer.add_chat_template(TEMPLATE)
    more(writer)
    writer.add_tensor("plain", np.ones((2, 4), np.float32))
    writer.add_tensor("packed", np.ones((16, 34), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def after(data, key, offset, replacement):
    start = data.index(key.encode()) + len(key) + offset
    return data[:start] + replacement + data[start + len(replacement) :]


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_every_type_is_read_as_gguf_s_own_reader_reads_it(tmp_path, order):
    def every_type(writer):
        writer.add_custom_alignment(16)
        for kind in set(gguf.GGUFValueType) - {gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.STRING}:
            value = -100 if kind.name.startswith(("INT", "FLOAT")) else 200
            writer.add_key_value(f"one.{kind.name}", value, kind)
            writer.add_key_value(f"many.{kind.name}", [value, 0, 1], gguf.GGUFValueType.ARRAY, kind)
        writer.add_array("nested", [[1, 2], [3]])

    path = written(tmp_path / "m.gguf", every_type, endianess=order)
    fields = gguf.GGUFReader(path).fields
    expected = {key: fields[key].contents() for key in fields if not key.startswith(("GGUF.", "nested"))}
    assert len(expected) == 30 and read_metadata(path, expected) == expected
    assert read_metadata(path, ["nested", "absent"]) == {"nested": [[1, 2], [3]]}
    assert read_gguf(path).turn_ends == ["<end>"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "runs past the end"),
        (lambda data: b"<!DOCTYPE html>", "does not start with"),
        (lambda data: after(data, "GGUF", 0, b"\7"), "version 7"),
        (lambda data: after(data, "GGUF", 4, b"\xff" * 8), "tensors; the limit"),
        (lambda data: after(data, KEYS.TOKEN_TYPE, 8, struct.pack("<Q", 2**56)), "token_type.* claims 72,057"),
        (lambda data: after(data, KEYS.LIST, 16, struct.pack("<Q", 2**40)), "tokens.* runs past the end"),
        (lambda data: after(data, KEYS.LIST, 24, b"\xff"), "tokens.* is not valid UTF-8"),
        (lambda data: after(data, KEYS.EOS_ID, 0, b"\x63"), "unknown type 99"),
        (lambda data: after(data, KEYS.EOS_ID, 0, b"\6"), "eos_token_id.* wrong type"),
        (lambda data: after(data, KEYS.LIST, 0, b"\x09\0\0\0" + struct.pack("<IQ", 9, 1) * 20), "nests"),
        (lambda data: data.replace(KEYS.SCORES.encode(), KEYS.LIST.encode()), "occurs twice"),
        (lambda data: data[:-1], "cut short"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    path = written(tmp_path / "m.gguf")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InspectorError, match=f"cannot be read as GGUF: .*{cause}"):
        read_gguf(path)


@pytest.mark.parametrize(("limit", "value"), [("MOST_ITEMS", 8), ("LARGEST_HEADER", 200)])
def test_counts_that_fit_in_the_file_are_bounded_too(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(gguf_header, limit, value)
    with pytest.raises(InspectorError, match="past its limit"):
        read_gguf(written(tmp_path / "m.gguf"))


def fuzz(path):
    import resource

    import psutil

    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
    whole, rng, outcomes = written(path).read_bytes(), random.Random(0), []
    for _ in range(4000):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            number = struct.pack("<Q", rng.choice([0, 2**64 - 1, rng.randrange(13), 2 ** rng.randrange(64)]))
            new, start = rng.choice([rng.randbytes(1), number[:4], number]), rng.randrange(len(data))
            data[start : start + rng.choice([len(new)] * 6 + [0, 9])] = new
        path.write_bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data)
        try:
            read_gguf(path).engine_stop_ids("llama.cpp")
            outcomes.append("read")
        except InspectorError:
            outcomes.append("refused")
    assert min(outcomes.count("read"), outcomes.count("refused")) > 400


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_any_damage_is_read_or_refused_within_caps(tmp_path):
    program = "import sys, pathlib; from tests.tokenizing.test_gguf import fuzz; fuzz(pathlib.Path(sys.argv[1]))"
    command = [sys.executable, "-c", program, tmp_path / "m.gguf"]
    subprocess.run(command, cwd=Path(__file__).parents[2], timeout=120, check=True)
