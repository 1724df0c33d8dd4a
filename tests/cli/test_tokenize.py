import json

from tests.helpers import FLAN, GPT2


def test_several_tokenizers_by_one_option_or_two(run):
    first = run("tokenize", "a\nQ: {x}", "--tokenizer", GPT2, FLAN, "--stop", r"\n", "--json")
    assert (
        first.out
        == run("tokenize", "a\nQ: {x}", "--tokenizer", GPT2, "--tokenizer", FLAN, "--stop", r"\n", "--json").out
    )
    rows = [(it["name"], it["unknown"], it["ending"]["reason"]) for it in json.loads(first.out)["tokenizers"]]
    assert rows == [(GPT2, 0, "stop_sequence"), (FLAN, 2, "unrecorded")]


def test_the_table_says_what_fits_whole(run):
    assert "fits whole" in run("tokenize", "Hi", "--tokenizer", GPT2, "--max-tokens", 5).out
    assert run("tokenize", "", "--tokenizer", GPT2).status == 2
