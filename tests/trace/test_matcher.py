from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, verdict
from inspector.trace.recording import Recording
from tests.helpers import EOS, OTHER, scripted


@pytest.mark.parametrize(
    ("pieces", "prompt", "stop", "limit", "text", "reason", "tokens"),
    [
        ([" is", " Par", "is", "."], "", ["Pari"], 99, " is ", "stop_sequence", 3),
        (["red", " green", " blue"], "", ["green blue"], 99, "red ", "stop_sequence", 3),
        (["a", ".\n\n"], "", ["\n"], 99, "a.", "stop_sequence", 2),
        ([b"\xe7", b"\xb5", b"\x82"], "", ["終"], 99, "", "stop_sequence", 3),
        (["\n", "42"], "", ["\n"], 99, "", "stop_sequence", 1),
        (["\n", "x"], "Q\n", ["\n\n"], 2, "\nx", "max_tokens", 2),
        (["ok ", "ST", "OP"], "", ["STOPNOW"], 3, "ok STOP", "max_tokens", 3),
        (["Hi", EOS], "", [], 2, "Hi", "stop_token", 2),
        (["Hi", EOS], "", [], 1, "Hi", "max_tokens", 1),
        (["abcd"], "", ["cd", "abc", "b"], 99, "", "stop_sequence", 1),
        (["a", OTHER, "b"], "", ["other"], 99, "a", "stop_sequence", 2),
        (["a", OTHER, "b"], "", ["ab"], 3, "ab", "max_tokens", 3),
        (["a", EOS], "", ["a<"], 2, "a", "stop_token", 2),
        (["a", "b"], "", ["b"], 2, "a", "stop_sequence", 2),
        (["a", "b"], "", [], 3, "ab", "unrecorded", 2),
        ([], "", [], 3, "", "unrecorded", 0),
    ],
)
def test_the_rule(pieces, prompt, stop, limit, text, reason, tokens):
    ending = scripted(pieces, prompt, stop=stop, max_tokens=limit).ending
    assert (ending.text, ending.reason, ending.tokens) == (text, reason, tokens)


def test_list_order_decides_between_matches_that_start_together():
    assert scripted(["abc"], stop=["abc", "ab"]).ending.matched == "abc"
    assert scripted(["abc"], stop=["ab", "abc"]).ending.matched == "ab"


def test_the_context_is_the_last_brake():
    trace = scripted(["a", "b"], "prompt", context_size=3)
    assert (trace.ending.reason, trace.ending.tokens) == ("context_limit", 2)
    assert (trace.ending.finish_reason, trace.ending.stop_reason) == ("length", "model_context_window_exceeded")
    assert trace.replay(max_tokens=2).reason == "max_tokens"


def test_an_ordinary_stop_token_is_left_out_of_the_text():
    ending = scripted(["a", ".", "b"]).replay(stop_tokens=["."])
    assert (ending.text, ending.tokens, ending.matched, ending.finish_reason) == ("a", 2, ".", "stop")


def test_arguments_left_out_stay_as_recorded_and_empty_lists_clear():
    trace = scripted(["a", "b", EOS, "c"], stop=["b"], max_tokens=4)
    assert trace.replay(max_tokens=3).matched == "b"
    assert trace.replay(stop=[]).matched == EOS
    assert trace.replay(stop=[], stop_tokens=[]).text == "abc"


def test_one_string_is_one_stop_sequence():
    assert scripted(["b", "ab"]).replay(stop="ab").text == "b"


def test_special_tokens_can_be_shown():
    trace = scripted(["a", OTHER, "b", EOS, "c"])
    assert (trace.ending.text, trace.text_with_special_tokens) == ("ab", "a<other>b<eos>")


def test_a_replay_cannot_tell_when_min_tokens_masked_other_tokens():
    trace = scripted(["a", "b", EOS], sampling={"min_tokens": 2})
    ending = trace.replay(stop_tokens=[OTHER])
    assert (ending.reason, ending.finish_reason) == ("unrecorded", None)
    assert "cannot tell" in verdict(trace, ending)
    assert trace.replay(stop=["a"]).tokens == 1


@pytest.mark.parametrize(
    ("brakes", "cause"),
    [
        ({"stop": [""]}, "cannot be empty"),
        ({"stop": [3]}, "must be text"),
        ({"stop": ["\ud800"]}, "not valid Unicode"),
        ({"stop": ["x" * 1001]}, "the limit is 1,000"),
        ({"stop": ["x"] * 257}, "At most 256"),
        ({"max_tokens": 0}, "max_tokens must be"),
        ({"max_tokens": 2.5}, "max_tokens must be"),
        ({"stop_tokens": [10_000]}, "from 0 to 9,999"),
        ({"stop_tokens": ["<nope>"]}, "<nope>"),
        ({"engine": "nope"}, "no engine"),
    ],
)
def test_bad_brakes_are_named(brakes, cause):
    with pytest.raises(InspectorError, match=cause):
        scripted(["a"]).replay(**brakes)


PIECES = st.lists(
    st.sampled_from(["a", "b", "ab", "ba\n", " ", "\n\n", b"\xe7", b"\xb5", b"\x82", b"\x82a", "", EOS, OTHER]),
    max_size=14,
)
STOPS = st.lists(st.text("ab\n 終<o", min_size=1, max_size=3), max_size=3)


def by_the_book(pieces, stop, max_tokens):
    """The documented rule, as slowly and plainly as it can be written."""
    seen = []  # each byte, and whether the caller may have it

    def text(end=None):
        return bytes(byte for byte, visible in seen[:end] if visible).decode(errors="replace")

    for count, piece in enumerate(pieces, 1):
        if piece == EOS:
            return "stop_token", count, text()
        seen += [(byte, piece != OTHER) for byte in (piece if isinstance(piece, bytes) else piece.encode())]
        starts = [bytes(byte for byte, _ in seen).find(sequence.encode()) for sequence in stop]
        if any(start >= 0 for start in starts):
            return "stop_sequence", count, text(min(start for start in starts if start >= 0))
        if count == max_tokens:
            return "max_tokens", count, text()
    return "unrecorded", len(pieces), text()


@given(PIECES, STOPS, st.integers(1, 15))
def test_replay_and_the_live_matcher_both_follow_the_book(pieces, stop, max_tokens):
    trace = scripted(pieces, "a\n", stop=stop, max_tokens=max_tokens)
    ending = trace.ending
    assert (ending.reason, ending.tokens, ending.text) == by_the_book(pieces, stop, max_tokens)

    live = Recording(replace(trace, steps=()))
    for step in trace.steps:
        if not live.done:
            live.add(step)
    assert len(live.steps) == ending.tokens
    assert live.trace().ending == ending
