import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.analysis.prompt_parts import grouped, split_prompt, without


def everything(spans):
    return [it for span in spans for it in (span, *everything(span.inner))]


def texts(prompt):
    return [span.text for span in everything(split_prompt(prompt))]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Dr. Smith, e.g. by post.", "Pi is 3.14!", "Why?"],
        ['He said "Go."', "I don't.", "J. K. Rowling did."],
        ["1. Buy pears, figs etc. and go.", "Stop."],
        ["say hi.", "be brief."],
        ["Open a.txt or os.path.join(a, b).", "Go."],
        ["No.", "Yes."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert texts(" ".join(sentences)) == sentences


def test_cjk_sentences_need_no_space():
    sentences = ["你好。", "「行く。」と言った！", "为什么？"]
    assert texts("".join(sentences)) == sentences


def test_a_raw_prompt_has_lines_and_code_is_split_only_into_lines():
    code = "```py\nx = 1  # One. Two.\ny = 2\n```"
    assert texts(f"A cat. A dog.\n{code}\nEnd") == [
        *("A cat. A dog.", "A cat.", "A dog."),
        *(code, "x = 1  # One. Two.", "y = 2"),
        "End",
    ]


@pytest.mark.parametrize(
    ("prompt", "part", "left"),
    [
        ("One. Two. Three.", "Two.", "One. Three."),
        ("One. Two.", "Two.", "One."),
        ("One. Two.\n", "One.", "Two.\n"),
        ("One. Two.\nThree.", "Two.", "One.\nThree."),
        ("One.\nTwo. Three.", "Two.", "One.\nThree."),
        ("a\n\nb\n    c", "b", "a\n\n    c"),
        ("a\n    b\nc", "b", "a\nc"),
        ("a\r\nb\r\nc", "b", "a\r\nc"),
    ],
)
def test_a_cut_leaves_the_layout_as_it_was(prompt, part, left):
    [span] = [it for it in everything(split_prompt(prompt)) if it.text == part]
    assert without(prompt, span) == left


def test_content_parts_and_tool_calls_stay_when_a_sentence_goes():
    image, calls = {"type": "image", "url": "a.png"}, [{"function": {"name": "look"}}]
    chat = (
        {"role": "user", "content": [image, {"type": "text", "text": "Look. Tell."}]},
        {"role": "assistant", "tool_calls": calls},
    )
    user, assistant = split_prompt(chat)
    assert without(chat, user.inner[0]) == (
        {"role": "user", "content": [image, {"type": "text", "text": "Tell."}]},
        chat[1],
    )
    assert "look" in assistant.text
    assert without(chat, assistant) == chat[:1]


@given(
    st.lists(st.sampled_from(["Ab", "c", ".", "?", "。", " ", "\n", "\r\n", "```", '"', "1"]), max_size=30).map("".join)
)
def test_parts_cover_the_text_and_each_cut_takes_only_its_own_characters(prompt):
    def ink(text):
        return "".join(text.split())

    spans = split_prompt(prompt)
    if "```" not in prompt:
        assert ink("".join(span.text for span in spans)) == ink(prompt)
    for span in everything(grouped(spans, 2)):
        assert ink(without(prompt, span)) == ink(prompt[: span.start] + prompt[span.end :]) != ink(prompt)
