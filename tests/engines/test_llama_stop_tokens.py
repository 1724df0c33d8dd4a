"""A GGUF file's stop tokens, against the list that llama.cpp prints when it loads the file."""

import re
import shutil
import subprocess
from pathlib import Path

import gguf
import pytest

import inspector
from inspector.tokenizing.gguf_metadata import read_gguf
from inspector.tokenizing.stop_config import StopConfig
from tests.engines.llama_server import find_llama_server, finish

TOKENIZE = find_llama_server() and shutil.which("llama-tokenize", path=Path(find_llama_server()).parent)
START = ["<unk>", "<s>", "<default>", *(f"<0x{n:02X}>" for n in range(256))]
COMMON = ["<|endoftext|>", "</s>", "<|eot_id|>", "<|im_end|>", "<end_of_turn>", "<|end|>", "<|eom_id|>", "<eos>"]
RARE = ["<|end_of_text|>", "<｜end▁of▁sentence｜>", "<end_of_utterance>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]"]
# The tokens, the ids that the metadata names, and the tokens that do not stop.
VOCABULARIES = {
    "spellings": ([*COMMON, *RARE, "<|im_start|>"], {}, ["<|im_start|>"]),
    "gpt-oss": (["<|return|>", "<|call|>", "<|end|>"], {"eos": "<|end|>"}, ["<|end|>"]),
    "solar": (["<|flush|>", "<|calls|>", "<|end|>"], {}, ["<|end|>"]),
    "half of gpt-oss": (["<|return|>", "<|end|>"], {}, []),
    "gemma 4": (["<eos>", "<turn|>", "<|tool_response>", "</s>"], {"eos": "<eos>"}, ["</s>"]),
    "fim": (["<|fim_pad|>", "<|repo_name|>", "<|file_sep|>", "<|fim_prefix|>"], {}, ["<|fim_prefix|>"]),
    "named": (["<a>", "<b>", "<c>", "[PAD]"], {"eot": "<a>", "eom": "<b>", "fim_pad": "<c>"}, ["[PAD]"]),
}


def written(path, tokens, named):
    tokens, writer = [*START, *tokens], gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    for role, spelling in named.items():
        writer.add_uint32(f"tokenizer.ggml.{role}_token_id", tokens.index(spelling))
    finish(writer)
    return path


@pytest.mark.parametrize(("tokens", "named", "others"), VOCABULARIES.values(), ids=VOCABULARIES)
def test_the_stop_tokens_of_a_file(tmp_path, tokens, named, others):
    config = read_gguf(written(tmp_path / "m.gguf", tokens, named))
    default = set() if "eos" in named else {"<default>"}
    assert {config.spellings[n] for n in config.stop_ids} == set(tokens) - set(others) | default


@pytest.mark.parametrize("name", [name for name in VOCABULARIES if name != "named"])
def test_the_engine_profile_agrees_with_the_file(tmp_path, name):
    tokens, named, _ = VOCABULARIES[name]
    file = read_gguf(written(tmp_path / "m.gguf", tokens, named))
    folder = StopConfig("m", token_ids=file.token_ids, special_tokens_map={"eos": named.get("eos", "<default>")})
    assert set(folder.engine_stop_ids("llama.cpp")) == set(file.stop_ids)


@pytest.mark.slow
@pytest.mark.skipif(not TOKENIZE, reason="llama-tokenize is not beside llama-server")
@pytest.mark.parametrize("name", VOCABULARIES)
def test_llama_cpp_prints_the_same_list(tmp_path, name):
    path = written(tmp_path / "m.gguf", *VOCABULARIES[name][:2])
    command = [TOKENIZE, "--model", path, "--prompt", "a"]
    log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stderr
    assert sorted(map(int, re.findall(r"EOG token += (\d+)", log))) == list(read_gguf(path).stop_ids)


def test_a_file_with_no_template_gets_a_warning_and_no_promise(tmp_path):
    result = inspector.check(written(tmp_path / "m.gguf", ["</s>"], {"eos": "</s>"}))
    assert [(finding.code, finding.severity) for finding in result.findings] == [("template_missing", "warning")]
    assert result.engine_outcomes == {"llama.cpp": "unknown"}
