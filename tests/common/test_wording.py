import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.common.wording import escape, inert, percent, typed_token, unescape


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(r"\n", "\n"), (r" a\tb ", " a\tb "), (r"\\n", r"\n"), (r"\end{x}", r"\end{x}"), ("終\\", "終\\")],
)
def test_typed_stop_sequences(typed, meant):
    assert unescape(typed) == meant


@given(st.text("\\ntr\n\t\rx "))
def test_any_text_can_be_typed(text):
    assert unescape(escape(text)) == text


def test_digits_are_an_id():
    assert [typed_token(typed) for typed in ("2", "</s>", r"\n", "٣")] == [2, "</s>", "\n", "٣"]


def test_control_characters_are_spelled_out():
    assert inert("a\x1b[2J\r\n\x9b\u202e") == "a\\x1b[2J\\r\n\\x9b\\u202e"


def test_small_and_unknown_probabilities_are_not_shown_as_zero():
    assert [percent(value) for value in (0.5, 6e-7, 0.0, None)] == ["50.0%", "6e-7", "0.0%", "unknown"]
