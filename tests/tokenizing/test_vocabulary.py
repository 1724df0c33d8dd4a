import base64
import json
import random
from functools import cache

import pytest
from transformers import ByT5Tokenizer

from inspector import InspectorError
from inspector.storage.model_files import locate
from inspector.tokenizing.stop_config_files import read_stop_config
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.tokens import token_texts
from tests.helpers import FLAN, GPT2, INSTRUCT, SHARED, sentencepiece_tokenizer

PHI3 = SHARED / "models" / "phi-3-mini"
NAMES = [
    GPT2,
    INSTRUCT,
    FLAN,
    "byte fallback",
    "google-bert/bert-base-uncased",
    pytest.param(PHI3, marks=pytest.mark.skipif(not PHI3.exists(), reason="no Phi-3 tokenizer"), id="phi-3"),
]


@cache
def vocabulary_of(name):
    return Vocabulary(sentencepiece_tokenizer(), name) if name == "byte fallback" else Vocabulary.load(locate(name))


def assert_joins_up(vocabulary, ids):
    expected = vocabulary.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
    assert "".join(token_texts(vocabulary.tokens(ids))) == expected


@pytest.mark.parametrize("name", NAMES)
def test_texts_join_up_to_the_decode_of_every_prefix(name):
    vocabulary = vocabulary_of(name)
    ids = vocabulary.encode("Hi 👩‍👩‍👧 終わり , it 's  e\u0301\r\n\tनमस्ते \ufffd</s> a .", add_special_tokens=True)
    for length in range(1, len(ids) + 1):
        assert_joins_up(vocabulary, ids[:length])


@pytest.mark.parametrize("name", [name for name in NAMES if "bert" not in str(name)])
def test_texts_join_up_for_random_ids(name):
    vocabulary, rng = vocabulary_of(name), random.Random(0)
    for _ in range(400):
        # Low ids are the single bytes and the special tokens.
        ids = [rng.randrange(min(vocabulary.size, rng.choice([300, 10**6]))) for _ in range(8)]
        assert_joins_up(vocabulary, vocabulary.encode("a") + ids)


@pytest.mark.parametrize(
    "vocabulary", [lambda: vocabulary_of("byte fallback"), lambda: Vocabulary(ByT5Tokenizer(), "")]
)
def test_a_split_character_belongs_to_the_step_that_completes_it(vocabulary):
    vocabulary = vocabulary()
    tokens = vocabulary.tokens(vocabulary.encode("a終"))[1:]
    assert [token.bytes for token in tokens] == [b"\xe7", b"\xb5", b"\x82"]
    assert token_texts(tokens) == ["", "", "終"]


def test_tokens_are_found_by_id_text_or_name():
    vocabulary = vocabulary_of(GPT2)
    found = [vocabulary.find_token(token, 50257) for token in (13, ".", "\n", "Ċ", " the", "<|endoftext|>")]
    assert found == [13, 13, 198, 198, 262, 50256]


def test_a_newline_is_found_behind_the_dummy_prefix():
    assert vocabulary_of("byte fallback").find_token("\n", 300) == 3 + 0x0A


@pytest.mark.parametrize(("name", "token"), [(GPT2, "<|im_end|>"), (FLAN, "}"), (GPT2, ""), (GPT2, "\ud800x")])
def test_text_that_is_no_token_is_refused(name, token):
    with pytest.raises(InspectorError, match="not a token in the vocabulary"):
        vocabulary_of(name).find_token(token, 32_000)


@pytest.mark.parametrize("name", [*NAMES, "FacebookAI/xlm-roberta-base"])
def test_a_shared_opening_changes_no_token(name):
    vocabulary, rng = vocabulary_of(name), random.Random(0)
    pieces = [*vocabulary.tokenizer.all_special_tokens[:7], " ", "\n", "ab", " cd", "<", "é"]
    for _ in range(200):
        opening = "".join(rng.choices(pieces, k=4))
        texts = [opening + "".join(rng.choices(pieces, k=3)) for _ in range(3)]
        assert vocabulary.encode_many(texts, False) == [vocabulary.encode(text) for text in texts]


TEMPLATE = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}"


def stop_config_of(folder):
    return read_stop_config(locate(folder), locate(folder))


@pytest.mark.parametrize("own_template", [None, "{{ messages[0].content }}"])
def test_a_processors_template_serves_where_the_tokenizer_has_none(tmp_path, own_template):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.chat_template = own_template
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    assert Vocabulary.load(locate(tmp_path)).tokenizer.chat_template == (own_template or TEMPLATE)
    assert stop_config_of(tmp_path).template == (own_template or TEMPLATE)


@pytest.mark.parametrize("content", ["{", "{}", '{"chat_template": 3}'])
def test_a_damaged_processor_template_is_reported(tmp_path, content):
    sentencepiece_tokenizer().save_pretrained(tmp_path)
    (tmp_path / "chat_template.json").write_text(content)
    with pytest.raises(InspectorError, match=r"chat_template\.json"):
        Vocabulary.load(locate(tmp_path))
    assert list(stop_config_of(tmp_path).unreadable) == ["chat_template.json"]


@pytest.mark.parametrize("others", [{}, {"config.json": {"model_type": "mistral"}}], ids=["alone", "with a model"])
def test_tekken_json_is_a_tokenizer(tmp_path, others):
    pieces = [*(bytes([n]) for n in range(256)), b"ab"]
    tekken = {
        "config": {"pattern": r"\S+|\s+", "default_vocab_size": 261, "default_num_special_tokens": 4, "version": "v7"},
        "vocab": [{"rank": n, "token_bytes": base64.b64encode(it).decode()} for n, it in enumerate(pieces)],
        "special_tokens": [
            {"rank": n, "token_str": it, "is_control": True} for n, it in enumerate(["<unk>", "<s>", "</s>", "<pad>"])
        ],
    }
    for name, content in (others | {"tekken.json": tekken}).items():
        (tmp_path / name).write_text(json.dumps(content))
    vocabulary = Vocabulary.load(locate(tmp_path))
    assert (vocabulary.encode("ab</s>"), vocabulary.size, vocabulary.tokenizer.eos_token_id) == ([260, 2], 261, 2)
    config = stop_config_of(tmp_path)
    assert (config.tokenizer_problem, config.special_tokens_map["eos"]) == (None, "</s>")
