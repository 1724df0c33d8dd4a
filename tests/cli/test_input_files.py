import json

import pytest

from tests.helpers import GPT2


@pytest.mark.parametrize("command", [["compare"], ["forecast", "--samples", 2]])
def test_how_a_prompt_file_was_read_goes_to_stderr(run, tmp_path, command):
    (tmp_path / "a.csv").write_text("id,query\n1,[b]déjà vu", encoding="cp1252")
    result = run(*command, GPT2, "--prompts", tmp_path / "a.csv", "--encoding", "cp1252", "--max-tokens", 2, "--json")
    assert (result.status, json.loads(result.out)["status"]) == (0, "whole")
    assert all(part in result.err for part in ("column “query”", "1. “[b]déjà vu”", "Windows-1252"))


def test_audit_takes_an_encoding_and_names_it(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "déjà vu"}', encoding="cp1252")
    result = run("audit", tmp_path / "a.jsonl", "--tokenizer", GPT2, "--encoding", "windows-1252")
    assert (result.status, "Decoded as Windows-1252" in result.out) == (0, True)
