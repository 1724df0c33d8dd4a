import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.trace.tokens import token_texts
from inspector.tutorial import teaching_tokenizers
from inspector.tutorial.example_texts import DOCUMENTS

FIVE = teaching_tokenizers.split_documents(DOCUMENTS)
MERGES = teaching_tokenizers.learn_merges(FIVE, 280)


def test_special_ids_follow_the_words_of_the_corpus():
    for documents, ids in ((["b a"], [2, 3]), (["b a", "c, a"], [4, 5])):
        words = teaching_tokenizers.word_level(documents)
        assert (words.id_of("a") < words.id_of("b"), words.encode("<|unk|><|endoftext|>")) == (True, ids)


def test_unknown_words_keep_their_place():
    words = teaching_tokenizers.word_level(FIVE)
    assert "".join(token_texts(words.tokens(words.encode("the quantum flux cat")))) == "the <|unk|> <|unk|> cat"


def test_the_size_is_met_and_each_merge_adds_one_entry():
    assert [teaching_tokenizers.byte_pair(MERGES[:n]).size for n in (0, 1, len(MERGES))] == [257, 258, 280]
    assert (
        len(teaching_tokenizers.byte_pair(MERGES).encode(FIVE[0]))
        < len(teaching_tokenizers.byte_pair([]).encode(FIVE[0]))
        == len(FIVE[0])
    )


PAIRS = teaching_tokenizers.byte_pair(MERGES)


@given(st.text())
def test_byte_pairs_lose_nothing(text):
    assert "".join(token_texts(PAIRS.tokens(PAIRS.encode(text)))) == text


def test_five_documents_have_four_separators_or_five():
    between, after = (teaching_tokenizers.training_stream(PAIRS, FIVE, after_each) for after_each in (False, True))
    assert "".join(token_texts(between)) == "<|endoftext|>".join(FIVE)
    assert [sum(token.special for token in stream) for stream in (between, after)] == [4, 5]
    assert after[-1].special


def test_documents_are_split_however_the_lines_end():
    assert teaching_tokenizers.split_documents("\r\na\r\nb\r\n \r\n\r\nc\r\rd\n") == ["a\nb", "c", "d"]
    with pytest.raises(InspectorError, match="no documents"):
        teaching_tokenizers.split_documents(" \n")
