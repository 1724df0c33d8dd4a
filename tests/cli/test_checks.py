import json
import shutil

from tests.helpers import GPT2, INSTRUCT


def test_check_suits_ci(run, tiny_folder, tmp_path):
    assert json.loads(run("check", INSTRUCT, "--json").out)["turn_end"] == ["<|im_end|>"]
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    assert run("check", folder).status == 0
    (folder / "generation_config.json").write_text('{"eos_token_id": 9999}')
    result = run("check", folder, "--save", tmp_path / "fixed.json")
    assert (result.status, "[id_out_of_range]" in result.out, '+  "eos_token_id": 2' in result.out) == (1, True, True)
    assert json.loads((tmp_path / "fixed.json").read_text()) == {"eos_token_id": 2}
    assert run("check", folder, "--save", folder / "generation_config.json").status == 2


def test_audit_suits_ci(run, tmp_path):
    (tmp_path / "data.jsonl").write_text('{"body": "One."}\nnope\n')
    command = ["audit", tmp_path / "data.jsonl", "--tokenizer", GPT2, "--max-length", 8, "--column", "text=body"]
    fine, faulty = run(*command), run(*command, "--no-append-eos", "--json")
    assert (fine.status, "line 2: It is not valid JSON" in fine.out) == (0, True)
    assert (faulty.status, json.loads(faulty.out)["counts"]) == (
        1,
        {"ok": 0, "missing": 1, "truncated": 0, "masked": 0},
    )
    assert run("audit", tmp_path / "missing.jsonl", "--tokenizer", GPT2).status == 2
