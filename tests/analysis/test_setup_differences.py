"""A GGUF file against the checkpoint that it was converted from."""

import pytest
from transformers import AutoTokenizer

import inspector
from inspector.cli.result_reports import print_result
from inspector.render.comparison_view import comparison_headline
from tests.engines.llama_server import write_gguf
from tests.engines.tiny_gguf import TEMPLATE, byte_level_vocabulary, write_tiny
from tests.helpers import save_tiny_model

PROMPT = "Hello 1234567 world"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    vocabulary = byte_level_vocabulary()
    # Without the spelling that llama.cpp would also stop on, so that a faithful conversion differs in nothing.
    tokens = ["<pad>", *vocabulary["tokenizer.ggml.tokens"][1:]]
    merges = [tuple(merge.split(" ")) for merge in vocabulary["tokenizer.ggml.merges"]]
    backend = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, merges))
    splits = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Sequence(splits), decoders.ByteLevel()
    backend.add_special_tokens(tokens[:4])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="<|im_end|>")
    tokenizer.chat_template = TEMPLATE
    folder = save_tiny_model(tmp_path_factory.mktemp("original"), tokenizer=tokenizer)
    assert AutoTokenizer.from_pretrained(folder).eos_token_id == 2
    return inspector.load(folder, device="cpu", speedups=False)


@pytest.fixture
def compared(original, tmp_path):
    def compare(prompts=(PROMPT,), chat=None, **changes):
        path = write_gguf(original.info.name, tmp_path / "converted.gguf", **changes)
        converted = inspector.load(path, device="cpu", speedups=False)
        return inspector.compare([converted, original], list(prompts), chat=chat, max_tokens=4)

    return compare


def sentences(comparison):
    (setup,) = comparison.differences
    return [(it.aspect, it.sentence) for it in setup.differences]


def test_a_faithful_conversion_is_said_to_differ_in_nothing(compared):
    comparison = compared()
    assert sentences(comparison) == []
    assert "converted.gguf has the same stop tokens, rendered prompt and prompt" in comparison_headline(comparison)


def test_a_wrong_eos_is_named_with_the_output_that_it_ended(compared, original):
    second = original.trace(PROMPT, max_tokens=2).steps[1]
    (_, eos), (_, stops) = sentences(compared(**{"ggml.eos_token_id": second.token_id}))
    assert eos.endswith(f"(id {second.token_id}), not <|im_end|> (id 2).")
    assert stops.endswith(f"converted.gguf stops on {second.label} (id {second.token_id}). That ended 1 output.")


@pytest.mark.parametrize(("chat", "got"), [(None, "the prompt as raw text"), (True, "llama.cpp's fallback, ChatML")])
def test_a_missing_template_is_named(compared, chat, got):
    ((aspect, sentence),) = sentences(compared(chat=chat, chat_template=None))
    assert aspect == "template"
    assert f"converted.gguf has no chat template, so it got {got}" in sentence


def test_another_template_is_shown_as_text(compared):
    comparison = compared(chat_template=TEMPLATE.replace("[", "<b>"))
    assert sentences(comparison) == [("template", "Their chat templates write the same chat differently.")]
    assert "&lt;b&gt;Hello" in comparison_headline(comparison)


def test_another_pre_tokenizer_changes_only_the_tokens(compared):
    ((aspect, sentence),) = sentences(compared([PROMPT, "Hello"], **{"ggml.pre": "gpt-2"}))
    assert aspect == "prompt tokens"
    assert sentence.endswith("This shows in 1 of 2 prompts.")


def test_an_added_bos_shows_in_a_saved_comparison_and_in_the_terminal(compared, tmp_path, capsys):
    compared(**{"ggml.add_bos_token": True}).save(tmp_path / "saved.json")
    opened = inspector.open_result(tmp_path / "saved.json")
    ((aspect, sentence),) = sentences(opened)
    assert aspect == "prompt tokens"
    assert sentence.endswith("converted.gguf starts the prompt with an extra BOS, <s> (id 3).")
    assert opened.document()["differences"][0]["differences"][0]["sentence"] == sentence
    print_result(opened, json=False)
    assert "in its prompt tokens." in " ".join(capsys.readouterr().out.split())


def test_unrelated_models_are_left_alone_unless_one_is_a_conversion(original, tiny, tmp_path):
    assert inspector.compare([original, tiny], [PROMPT], max_tokens=1).differences == []
    file = inspector.load(write_tiny(tmp_path / "tiny.gguf"), device="cpu", speedups=False)
    assert [aspect for aspect, _ in sentences(inspector.compare([tiny, file], [PROMPT], max_tokens=1))] == [
        "vocabulary"
    ]
