import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

import inspector
from inspector import InspectorError
from inspector.analysis.compare_tokenizers import summary
from inspector.analysis.stop_tokenization import special_tokens, spelling_status, stop_facts
from inspector.storage.model_files import locate
from inspector.tokenizing.encoded_text import Encoding
from inspector.tokenizing.vocabulary import Vocabulary
from tests.helpers import BASE, FLAN, GPT2, INSTRUCT, SHARED, sentencepiece_tokenizer

BERT, XLMR = "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"
PHI3 = pytest.param(SHARED / "models" / "phi-3-mini", marks=pytest.mark.skipif(not SHARED.exists(), reason="no Phi-3"))
TEXT = "Hi 🙂 there 👩‍👧,\r\n終わり cafe\u0301 नमस्ते. Q: {x}\r\nThe end."


@cache
def vocabulary(name):
    return Vocabulary.load(locate(name))


def cut(name, text, **brakes):
    return inspector.compare_tokenizers(text, [vocabulary(name)], **brakes)[0]


@pytest.mark.parametrize("name", [GPT2, BASE, FLAN, BERT, XLMR, PHI3], ids=str)
def test_counts_and_cuts_agree_with_the_tokenizer(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    ids = tokenizer.encode(TEXT, add_special_tokens=False)
    for limit in range(1, len(ids) + 2):
        result = cut(name, TEXT, max_tokens=limit)
        expected = tokenizer.decode(ids[:limit], skip_special_tokens=True, clean_up_tokenization_spaces=False)
        assert (result.tokens, result.ending.tokens, result.ending.text) == (len(ids), min(limit, len(ids)), expected)
        assert result.fits_whole == (limit >= len(ids))
        assert result.inside_character == expected.endswith("\ufffd")
        if name in (GPT2, BASE):
            assert TEXT[: result.characters] == expected.rstrip("\ufffd")
    assert result.unknown == ids.count(tokenizer.unk_token_id)


def test_a_cut_inside_a_character_is_named():
    assert cut(GPT2, "a終b", max_tokens=2).place == "the middle of character 2"
    assert cut(GPT2, "cafe\u0301 noir", max_tokens=2).place == "the middle of character 4"


def test_stop_sequences_match_each_tokenizers_own_text():
    text = "One two.\nQ: three"
    assert [cut(name, text, stop="\n").fits_whole for name in (GPT2, FLAN)] == [False, True]
    assert [cut(name, text, stop="Q:").fits_whole for name in (FLAN, BERT)] == [False, True]
    assert [cut(name, text, stop="wo").characters for name in (GPT2, FLAN, BERT)] == [5, 5, 5]
    assert cut(GPT2, "a終b", stop="終").characters == 1


def test_text_that_spells_eos_stops_only_the_tokenizer_that_has_it():
    reasons = [cut(name, "a<|endoftext|>b").ending.reason for name in (GPT2, FLAN)]
    assert (reasons, cut(GPT2, "a<|endoftext|>b").unknown) == (["stop_token", "unrecorded"], 0)


def test_the_sentence():
    text = "नमस्ते दुनिया। आप कैसे हैं?"
    cuts = inspector.compare_tokenizers(text, [vocabulary(GPT2), vocabulary(XLMR)], max_tokens=4)
    expected = "4 tokens reach character 14 of 27 in xlm-roberta-base, but only character 2 of 27 in gpt2."
    assert summary(cuts) == expected
    assert summary([cut(GPT2, "One two three", max_tokens=2)]) == "2 tokens reach word 2 (“two”)."


def test_a_tokenizer_is_not_praised_for_text_that_it_lost():
    cuts = inspector.compare_tokenizers("火车中午离开了车站", [vocabulary(GPT2), vocabulary(FLAN)], max_tokens=5)
    assert (cuts[1].fits_whole, "flan" in summary(cuts).partition(". ")[0]) == (True, False)
    assert summary(cuts).endswith("flan-t5-small turns 9 of the 9 characters that it reaches into its unknown token.")


@pytest.mark.parametrize("stop", [">", "<", "unk"])
def test_no_stop_sequence_matches_inside_the_unknown_token(stop):
    assert cut(FLAN, "a { b", stop=stop).fits_whole
    assert cut(FLAN, "a { b > c", stop=">").ending.reason == "stop_sequence"


@settings(max_examples=80)
@given(st.lists(st.sampled_from(["One", " two", ".", " 火车", "{", "\n", " नमस्ते"]), min_size=1), st.integers(1, 12))
def test_the_sentence_agrees_with_its_figures(pieces, limit):
    cuts = inspector.compare_tokenizers("".join(pieces), map(vocabulary, (GPT2, FLAN, XLMR)), max_tokens=limit)
    ranking, *losses = re.split(r"(?<![\w-])(?=[\w-]+ turns )", summary(cuts), maxsplit=1)
    for it in cuts:
        name = it.name.partition("/")[2]
        assert (name in "".join(losses)) == (it.lost > 0)
        assert not (it.lost and name in ranking)
    assert "fits whole" not in ranking or all(it.fits_whole for it in cuts if not it.lost)
    assert len(set(re.findall(r"\b(word|character|sentence) \d", ranking))) <= 1


def test_what_the_round_trip_loses():
    assert Encoding(vocabulary(GPT2), TEXT).losses() == {}
    assert Encoding(vocabulary(FLAN), "a\nQ: {x}").losses() == {("\n", " "): 1, ("{", "<unk>"): 1, ("}", "<unk>"): 1}
    assert Encoding(vocabulary(BERT), "\u200b").losses() == {("\u200b", ""): 1}


def facts(name, sequence, text="Hi"):
    return stop_facts(Encoding(name if isinstance(name, Vocabulary) else vocabulary(name), text), sequence)


def test_what_a_tokenizer_can_produce():
    assert facts(FLAN, "a\n}").remark == "It can never fire: the vocabulary has no “\\n” or “}”."
    assert [facts(name, "Q:").producible for name in (FLAN, BERT)] == [True, False]
    assert facts(GPT2, "終 👩 and some more words").producible


def test_tokens_alone_in_context_and_past_the_end():
    newline = facts(Vocabulary(sentencepiece_tokenizer(), "tiny"), "\n")
    assert ([token.bytes for token in newline.alone], [token.bytes for token in newline.in_context]) == (
        [b"", b"\n"],
        [b"\n"],
    )
    paris = facts(GPT2, "Pari", "It is Paris.")
    assert [token.spelling for token in paris.in_context] == [" Paris"]
    assert {" Paris", "is"} < {token.spelling for token in paris.overshooting}
    assert b"\n" not in {token.bytes for token in facts(GPT2, "\n").overshooting}


def test_special_tokens_and_spellings():
    assert (facts(INSTRUCT, "<|im_end|>").special.token_id, facts(FLAN, "}").special) == (2, None)
    assert spelling_status(vocabulary(INSTRUCT), "<|im_end|>") == "one token, id 2"
    assert spelling_status(vocabulary(GPT2), "<|im_end|>") == "text in 7 pieces"
    token, roles = special_tokens(vocabulary(GPT2))[0]
    assert (token.token_id, roles) == (50256, ["eos", "bos", "unk"])


def test_a_swap_brings_its_own_template_and_eos():
    trace = inspector.load(INSTRUCT, tokenizer=BASE).trace("Say hello.", max_tokens=2)
    assert (trace.stop_ids, trace.prompt.text, trace.model.tokenizer) == ((0,), "Say hello.", BASE)


def test_a_swap_that_cannot_work_is_explained():
    with pytest.raises(InspectorError, match=r"other ids there.*would be noise"):
        inspector.load(INSTRUCT, tokenizer=GPT2)
