import subprocess
import sys

import pyarrow as pa
import pytest

from inspector import InspectorError
from inspector.storage.dataset_files import DataFile
from inspector.storage.prompt_files import parse_prompts
from inspector.storage.tables import LARGEST_ROW
from tests.helpers import ROOT
from tests.storage.reader_fuzzing import CHAT, parquet, repeated


def prompts_in(content, name, **options):
    return parse_prompts(content, name, **options).prompts


def read_as_dataset(content, name):
    return [record.value["text"] for record in DataFile(name, content).table(["text"]).records()]


@pytest.mark.parametrize("read", [prompts_in, read_as_dataset])
class TestBothKindsOfTable:
    @pytest.mark.parametrize(
        ("name", "content"),
        [
            ("a.csv", b"id;Text\n1;a\n2;b"),
            ("a.csv", b"```csv\ntext\na\nb\n```"),
            ("a.json", b'{"rows": [{"text": "a"}, {"text": "b"}]}'),
            ("a.json", b'\n {"text": "a"}\n{"text": "b"}'),
            ("a.ndjson", b'{"text": "a"}\n\n{"Text": "b"}'),
            ("a.jsonl", b'[{"text": "a"},\n{"text": "b"}]'),
        ],
    )
    def test_the_same_file_gives_the_same_rows(self, read, name, content):
        assert read(content, name) == ["a", "b"]

    def test_broken_json_is_not_taken_for_json_lines_whatever_it_is_called(self, read):
        with pytest.raises(InspectorError, match=r"^Extra data\.json is not valid JSON.*line 2"):
            read(b'[{"text": "a"},\n{"text"', "Extra data.json")

    @pytest.mark.parametrize(
        "content",
        [
            "id,user_message,category\n1,Hi,text\n2,Yo,other",
            "id;user_message;category\n1;Hi;other\n\n2;Yo;Text",
            "category,user_message\ntext,Hi\nother,Yo",
            ",user_message\n0,text\n1,Yo",
            "My export\nid,user_message,category\n1,text,\n2,Yo,other",
            'id,user_message\nA,"one;text;two"\nB,Yo',
            'id,user_message\nA,"one\ntext\ntwo"\nB,Yo',
            "user_message\nHi\ntext\nYo",
        ],
    )
    def test_a_data_row_is_never_the_header(self, read, content):
        with pytest.raises(InspectorError, match=r"no column called .* which looks like its header.*Name the column"):
            read(content.encode(), "a.csv")

    @pytest.mark.parametrize(
        "titles", ["Export", "Export,,\nMonday,,\n,,", "Exported by,Ann", "Text", "Text\nMonday\n", "sep=,"]
    )
    def test_titles_above_the_header_are_skipped(self, read, titles):
        assert read(f"{titles}\nid,text,kind\n1,a,text\n2,b,c".encode(), "a.csv") == ["a", "b"]

    def test_one_column_keeps_rows_that_look_like_a_header(self, read):
        assert read(b"text\ntext\nShorten this, text\nb", "a.csv") == ["text", "Shorten this, text", "b"]
        assert read(b"Export\nMonday\n\ntext\na", "a.csv") == ["a"]
        assert read(b"# Export\n# Monday\ntext\na", "a.csv") == ["a"]

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
    def test_jsonl_is_decoded_like_any_other_file(self, read, encoding):
        text = "Jaka jest najdłuższa rzeka na świecie?"
        assert read(f'{{"text": "{text}"}}\n'.encode(encoding), "a.jsonl") == [text]


@pytest.mark.parametrize("before", [0, 1, 2000])
def test_a_stray_byte_spoils_only_its_own_row_of_a_stream(before):
    row = '{"text": "Où ?"}\n'.encode()
    records = list(DataFile("a.jsonl", row * before + b'{"text": "\x92"}\n' + row).table(["text"]).records())
    assert [(it.place, "stray byte" in it.problem) for it in records if it.problem] == [(f"line {before + 1}", True)]
    assert {it.value["text"] for it in records if it.value} == {"Où ?"}


def test_a_stream_in_a_code_page_is_read_once_that_is_named():
    content = '{"text": "najdłuższa"}'.encode("cp1250")
    [unnamed] = DataFile("a.jsonl", content).table(["text"]).records()
    [named] = DataFile("a.jsonl", content).table(["text"], "windows-1250").records()
    assert "name the file's encoding" in unnamed.problem
    assert named.value == {"text": "najdłuższa"}


def test_each_kind_keeps_to_its_own_formats():
    with pytest.raises(InspectorError, match="not a TXT, CSV, JSON or JSONL file"):
        prompts_in(b"PAR1", "a.parquet")
    with pytest.raises(InspectorError, match="not a JSONL, JSON, CSV or Parquet file"):
        read_as_dataset(b"a", "a.txt")


def test_prompts_in_jsonl_may_have_a_legacy_encoding():
    assert prompts_in('{"text": "Où est le café ?"}'.encode("cp1252"), "a.jsonl") == ["Où est le café ?"]


def test_an_overlong_line_is_one_bad_row():
    content = b'{"text": "' + b"a" * (2 * LARGEST_ROW) + b'"}\n{"text": "b"}'
    long, short = DataFile("a.jsonl", content).table(["text"]).records()
    assert ("limit of 16 MiB" in long.problem, short.place, short.value) == (True, "line 2", {"text": "b"})


def test_parquet_that_expands_is_refused_and_long_chats_are_not():
    swollen = parquet(pa.ListArray.from_arrays([0, 100], repeated("a" * 1_000_000, 100)))
    with pytest.raises(InspectorError, match="expands to more than 16 MiB"):
        read_as_dataset(swollen, "a.parquet")
    assert read_as_dataset(parquet([CHAT * 100, None, CHAT]), "a.parquet") == [CHAT * 100, None, CHAT]
    records = DataFile("a.parquet", parquet(["a", "b" * (LARGEST_ROW + 1), "c"])).table(["text"]).records()
    assert [record.value for record in records] == [{"text": "a"}, None, {"text": "c"}]


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_no_file_crashes_a_reader_or_fills_the_memory():
    command = [sys.executable, "-m", "tests.storage.reader_fuzzing", "5000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    assert int(done.stdout) < 1024  # MiB
