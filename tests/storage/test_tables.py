import pytest

from inspector import InspectorError
from inspector.storage.dataset_files import DataFile
from inspector.storage.prompt_files import parse_prompts


def read_as_dataset(content, name):
    return [record.value["text"] for record in DataFile(name, content).records(["text"])]


@pytest.mark.parametrize("read", [parse_prompts, read_as_dataset])
class TestBothKindsOfTable:
    @pytest.mark.parametrize(
        ("name", "content"),
        [
            ("a.csv", b"id;Text\n1;a\n2;b"),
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


def test_each_kind_keeps_to_its_own_formats():
    with pytest.raises(InspectorError, match="not a TXT, CSV, JSON or JSONL file"):
        parse_prompts(b"PAR1", "a.parquet")
    with pytest.raises(InspectorError, match="not a JSONL, JSON, CSV or Parquet file"):
        read_as_dataset(b"a", "a.txt")


def test_prompts_in_jsonl_may_have_a_legacy_encoding():
    assert parse_prompts('{"text": "Où est le café ?"}'.encode("cp1252"), "a.jsonl") == ["Où est le café ?"]
