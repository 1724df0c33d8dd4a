"""A GGUF file as a model. tests/engines holds the same files against llama-server."""

import json
import random

import gguf
import pytest

import inspector
from inspector import InspectorError
from inspector.storage.model_files import last_changed, locate
from inspector.tokenizing.vocabulary import Vocabulary
from tests.engines.llama_server import change, finish
from tests.engines.tiny_gguf import TEMPLATE, WIDTH, byte_level_vocabulary, random_text, write_tiny
from tests.helpers import ids_of

CHAT = [{"role": "user", "content": "Hello"}]


def load_tiny(path, *arguments, **options):
    return inspector.load(write_tiny(path, *arguments, **options), device="cpu", speedups=False)


def test_a_trace_is_saved_reopened_and_extended_until_the_file_is_replaced(tmp_path):
    model = load_tiny(path := tmp_path / "tiny.gguf")
    model.trace("Hello", max_tokens=3).save(tmp_path / "trace.json")
    opened, before = inspector.open_trace(tmp_path / "trace.json"), last_changed(str(path))
    again = inspector.load(opened.model.name, device="cpu", speedups=False)
    assert ids_of(again.extend(opened, max_tokens=6)) == ids_of(model.trace("Hello", max_tokens=6))
    assert ids_of(again.branch(opened, 1, 7))[1] == 7
    replaced = load_tiny(path, tensors={"output_norm.weight": [2] * WIDTH})
    assert last_changed(str(path)) != before
    with pytest.raises(InspectorError, match="have changed since"):
        replaced.extend(opened, max_tokens=6)


def test_it_stops_on_what_llama_cpp_stops_on_and_ignores_its_neighbours(tmp_path):
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": 9}))
    model = load_tiny(tmp_path / "blob-with-no-extension", changes={"tokenizer.ggml.eos_token_id": 50})
    assert model.info.stop_ids("default") == (50, 0, 2)  # the last two by their spelling


def test_an_ordinary_token_named_as_eos_is_not_split_out_of_text(tmp_path):
    healthy = Vocabulary.load(locate(write_tiny(tmp_path / "healthy.gguf")))
    letter = healthy.id_of("l")
    wrong = Vocabulary.load(
        locate(write_tiny(tmp_path / "wrong.gguf", changes={"tokenizer.ggml.eos_token_id": letter}))
    )
    assert wrong.encode("Hello") == healthy.encode("Hello")
    assert not wrong.token(letter).special


@pytest.mark.parametrize("template", [TEMPLATE, "{{ bos_token }}" + TEMPLATE])
def test_a_file_that_asks_for_bos_gets_exactly_one(tmp_path, template):
    changes = {"tokenizer.chat_template": template, "tokenizer.ggml.add_bos_token": True}
    model = load_tiny(tmp_path / "tiny.gguf", changes=changes)
    assert model.trace(CHAT, max_tokens=1).prompt.text.startswith("<s><|im_start|>user\n")
    assert model.trace("Hello", chat=False, max_tokens=1).prompt.text == "<s>Hello"


def test_a_template_gets_llama_servers_variables_unless_they_are_given(tmp_path):
    template = "{{ enable_thinking }} {{ date_string == strftime_now('%d %b %Y') }}"
    model = load_tiny(tmp_path / "tiny.gguf", changes={"tokenizer.chat_template": template})
    assert model.trace(CHAT, max_tokens=1).prompt.text == "True True"
    given = {"enable_thinking": False, "date_string": "once"}
    assert model.trace(CHAT, max_tokens=1, template_args=given).prompt.text == "False False"


def test_a_file_with_only_a_vocabulary_is_a_tokenizer_but_no_model(tmp_path):
    writer = gguf.GGUFWriter(path := tmp_path / "vocabulary.gguf", "llama")
    change(writer, byte_level_vocabulary())
    finish(writer)
    assert inspector.compare_tokenizers("<s><|im_end|>", [path])[0].tokens == 2
    with pytest.raises(InspectorError, match="holds no weights"):
        inspector.load(path)


def test_a_chat_without_a_template_gets_chatml_and_is_told(tmp_path, caplog):
    model = load_tiny(tmp_path / "tiny.gguf", changes={"tokenizer.chat_template": None})
    assert "llama.cpp's fallback, ChatML" in caplog.text
    assert model.trace(CHAT, max_tokens=1).prompt.text == "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
    assert model.trace("Hello", max_tokens=1).prompt.text == "Hello"


def test_any_text_comes_back_from_its_tokens(tmp_path):
    vocabulary, source = Vocabulary.load(locate(write_tiny(tmp_path / "tiny.gguf"))), random.Random(0)
    for text in (random_text(source) for _ in range(200)):
        assert b"".join(token.bytes for token in vocabulary.tokens(vocabulary.encode(text))) == text.encode()


def test_sentencepiece_gets_a_space_after_each_special_token_and_bytes_for_the_rest(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "<0x0A>", "▁", "a", "b", "▁a", "ab"]
    changes = dict.fromkeys(byte_level_vocabulary()) | {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [2, 3, 3, 6, 1, 1, 1, 1, 1],
        "tokenizer.ggml.scores": [0.0] * 7 + [-2.0, -1.0],
    }
    vocabulary = Vocabulary.load(locate(write_tiny(tmp_path / "tiny.gguf", changes=changes)))
    assert [tokens[n] for n in vocabulary.encode("ab</s>a\n", True)] == ["<s>", "▁", "ab", "</s>", "▁a", "<0x0A>"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changes": {"tokenizer.ggml.pre": "brand-new"}}, "pre-tokenizer “brand-new”.*llama-server"),
        ({"changes": {"tokenizer.ggml.model": "rwkv"}}, "kind of tokenizer “rwkv”"),
        ({"changes": {"tokenizer.ggml.merges": None}}, "no BPE merges"),
        ({"changes": {"split.count": 3}}, "one part of a split model"),
        ({"architecture": "brand-new"}, "architecture is “brand-new”.*llama-server --model"),
        ({"tensors": {"token_embd.weight": None}}, "no token embeddings"),
        ({"tensors": {"blk.0.ffn_up.weight": None}}, "lacks 1 weight"),
        ({"tensors": {"blk.0.novelty.weight": [1]}}, "no place for the tensor “blk.0.novelty.weight”"),
    ],
)
def test_what_cannot_be_run_as_llama_cpp_would_is_refused(tmp_path, options, message):
    with pytest.raises(InspectorError, match=message):
        load_tiny(tmp_path / "tiny.gguf", **options)


def test_a_damaged_or_missing_file_is_refused(tmp_path):
    path = write_tiny(tmp_path / "tiny.gguf")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InspectorError, match="cut short"):
        inspector.load(path)
    with pytest.raises(InspectorError, match="no such file"):
        inspector.load(tmp_path / "other.gguf")
    with pytest.raises(InspectorError, match=f"Name one file: {path}"):
        inspector.load(tmp_path)


def test_weights_that_will_not_fit_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setenv("STOP_INSPECTOR_MEMORY_GB", "0.0001")
    monkeypatch.delattr("inspector.backends.local.weights.gguf_source")
    with pytest.raises(InspectorError, match="will not fit") as refusal:
        load_tiny(path := tmp_path / "my model.gguf")
    assert f"`llama-server --model '{path}' --port 8080`, and give http://localhost:8080/v1" in str(refusal.value)
