import json

import pytest

from inspector import InspectorError, compare_engines, settings_for
from tests.helpers import EOS, OTHER, TURN_END, scripted


def causes(trace):
    return {result.engine: result.cause for result in compare_engines(trace) if result.cause}


def test_one_token_and_three_stops():
    trace = scripted(["abcd"], stop=["cd", "abc", "b"])
    texts = {result.engine: result.ending.text for result in compare_engines(trace)}
    assert texts == {
        "transformers": "abcd",
        "vllm": "a",
        "llama.cpp": "",
        "ollama": "ab",
        "sglang": "ab",
        "textbook": "abcd",
    }
    assert causes(trace) == {
        "transformers": "It keeps the stop text and the rest of its token.",
        "vllm": "It takes the one that ends first of the sequences that match on one step.",
        "ollama": "It takes the first in the list of the sequences that match on one step.",
        "sglang": "It takes the first in the list of the sequences that match on one step.",
        "textbook": "It keeps the stop text and the rest of its token.",
    }


def test_each_engine_has_its_own_words():
    trace = scripted(["a", EOS])
    assert [result.reports for result in compare_engines(trace)] == [
        "nothing",
        "stop",
        "eos",
        "stop",
        "stop",
        "nothing",
    ]
    assert causes(trace) == {"textbook": "It does not count the stop token."}


def test_default_stop_tokens_are_each_engines_own_until_the_caller_sets_some():
    trace = scripted(["a", TURN_END, "b", OTHER, EOS], sources={"well_known": (2,), "config": (1,)})
    tokens = {result.engine: result.ending.tokens for result in compare_engines(trace)}
    assert tokens == {"transformers": 5, "vllm": 5, "llama.cpp": 2, "ollama": 2, "sglang": 4, "textbook": 4}
    assert causes(trace)["llama.cpp"] == "It stops by default on <eos> or <turn>."
    assert trace.replay(stop_tokens=[EOS], engine="llama.cpp").tokens == 5


@pytest.mark.parametrize(
    ("engine", "trace", "reason", "tokens", "text"),
    [
        ("textbook", scripted(["a", ".\nb", "\n"], stop=["\n"]), "stop_sequence", 3, "a.\nb\n"),
        ("transformers", scripted(["\n", "x"], "Q\n", stop=["\n\n"]), "stop_sequence", 1, "\n"),
        ("vllm", scripted(["a", OTHER, "b", EOS], stop=[OTHER]), "stop_token", 4, "ab"),
        ("vllm", scripted(["xa", OTHER, "b"], stop=["ab"]), "stop_sequence", 3, "x"),
        ("vllm", scripted(["a", "."], stop=["a."], stop_tokens=(4,)), "stop_token", 2, "a"),
        ("sglang", scripted(["xa", "."], stop=["a."], stop_tokens=(4,)), "stop_sequence", 2, "x"),
        ("vllm", scripted([".", "a", "."], stop=["."], sampling={"min_tokens": 2}), "stop_sequence", 3, ".a"),
        ("sglang", scripted([".", "a", "."], stop=["."], sampling={"min_tokens": 2}), "stop_sequence", 1, ""),
        ("llama.cpp", scripted(["a", EOS], sampling={"min_tokens": 1}), "unrecorded", 0, ""),
        ("llama.cpp", scripted(["a", b" \xe7", b"\xb5\x82"], stop=[" "]), "stop_sequence", 3, "a"),
    ],
)
def test_each_rule(engine, trace, reason, tokens, text):
    ending = trace.replay(engine=engine)
    assert (ending.reason, ending.tokens, ending.text) == (reason, tokens, text)


def test_settings_say_what_an_engine_cannot_express():
    trace = scripted(["a"], stop=[*"abcd", OTHER], stop_tokens=(2,), max_tokens=9, sampling={"min_tokens": 2})
    vllm = settings_for(trace, "vllm").code
    assert all(part in vllm for part in ("stop_token_ids=[2]", "ignore_eos=True", "skip_special_tokens=False"))
    ollama = settings_for(trace, "ollama")
    assert json.loads(ollama.code)["options"]["stop"][-1] == TURN_END
    assert {"It has no min_tokens.", "It also stops on <eos>."} < set(ollama.caveats)
    assert settings_for(trace, "openai").caveats == (
        "The OpenAI API has no stop tokens or min_tokens.",
        "OpenAI takes at most 4 stop sequences.",
    )
    with pytest.raises(InspectorError, match="no settings for"):
        settings_for(trace, "nope")
