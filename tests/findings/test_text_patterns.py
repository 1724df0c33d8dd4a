"""The detectors that read text alone, each on faults and on their healthy twins."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.trace.invented_turns import invented_turn
from inspector.trace.lookalikes import lookalike_of
from inspector.trace.structures import open_json, open_structure
from inspector.trace.varied_loops import varied_loop

FENCE = "a code fence"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('{"pet": {"age": 3', "JSON"),
        ('{"pet": {"age": 3}}', None),
        ('Here it is: {"a": "line\nbreak', "JSON"),
        ('{"a": 1}\n{"b": tr', "JSON"),
        ('[{"a": 1},', "JSON"),
        ("[1, 2, 3", "JSON"),
        ("{", "JSON"),
        ('```json\n{"a": [', "JSON"),
        ('```json\n{"a": 1}\n', FENCE),
        ('```python\nd = {"a": 1,', FENCE),
        ("Try this: ```sh\nls", FENCE),
        ("````md\n```\ncode\n```\n", FENCE),
        ("```python\nx = 1\n```\nDone.", None),
        ("```python\nx = 1```", None),
        ("Wrap code in ``` to format it.", None),
        ("Run ```ls``` first.", None),
        ("Title\n~~~~~\nText", None),
        ("The interval [0, 1", None),
        ("[1 of 3 pages", None),
        ("The set {a, b", None),
        ("int main()\n{", None),
        ('Objects start with {" and end with a brace.', None),
        ('{"a": "{\\"b\\": ["}', None),
        ("[" * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_left_open(text, kind):
    found = open_structure(text)
    assert (found and found.kind) == kind


def test_a_fence_that_the_prompt_opened_is_the_callers_to_close():
    assert open_structure("x = 1\n```\nDone.", before="```python\n") is None
    assert open_structure("x = 1\n", before="```python\n") is None
    assert open_structure("x = 1\n```\n```sh\nls", before="```python\n").kind == FENCE


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True)
@given(VALUES, st.sampled_from([None, 2]))
def test_every_proper_prefix_of_an_object_is_open(value, indent):
    text = json.dumps({"key": value}, indent=indent)
    assert [n for n in range(1, len(text) + 1) if open_json(text[:n]) != 0] == [len(text)]


def lines(template, values=range(1, 9)):
    return "".join(template.format(value, value * 7 if isinstance(value, int) else "") for value in values)


@pytest.mark.parametrize(
    "text",
    [
        lines("{}. I am sorry.\n"),
        lines("{}. I am sorry. "),
        lines("{}) Sorry\n"),
        lines("{}. It is a good idea.\n", "ABCDEFG"),
        lines("In {} he moved to Paris. ", range(1990, 1998)),
        lines("Step {}: check the result.\nIt looks fine to me.\n"),
        lines("I am {}sorry about that. ", ["", "so ", "very ", "so ", "", "very ", "so very ", "so "]),
        "".join(f"It was a {'very ' * n}long day. " for n in range(1, 9)),
        lines("第{}次我很抱歉。"),
    ],
)
def test_a_loop_that_varies(text):
    intro = "Let me see.\n"
    assert varied_loop(intro + text).start >= len(intro)
    assert varied_loop(intro + text + "Now for something else.\nAnd") is None


@pytest.mark.parametrize(
    "text",
    [
        lines("{}\n"),
        lines("{}, "),
        lines("{} times 7 is equal to {}.\n"),
        lines("| {} | in stock today | {} |\n"),
        lines("Item {}\n"),
        lines('{{"id": {0}, "name": "user {0}"}},\n'),
        lines("{} is a day of the week.\n", ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]),
        lines("The reading was {} degrees.\n", [21, 25, 19, 30, 22, 27, 24]),
        "1. True\n2. False\n3. True\n4. True\n5. False\n6. True\n7. False\n8. False\n9. True\n",
        "".join(f"| {a} | {b} | {c} |\n" for a in ("yes", "no") for b in ("yes", "no") for c in ("yes", "no")),
    ],
)
def test_an_honest_list_is_no_loop(text):
    assert varied_loop(text) is None


SHOTS = "Q: One?\nReason: r\nA: 1\n\nQ: Two?\nReason:"


@pytest.mark.parametrize(
    ("prompt", "is_chat", "answer", "stop"),
    [
        ("Hi", True, "Hello!\nUser: thanks\nAssistant: bye", "\nUser:"),
        ("Hi", True, "Hello!\n\n### Human: more", "\n### Human:"),
        ("Hi", True, "Hello!\n\n### Instruction:\nMore", "\n### Instruction:"),
        ("Write a dialogue.", True, "Sure.\nUser: thanks\nAssistant: bye", None),
        ("Hi", True, "It goes like this:\nUser: a\nAssistant: b\nUser: c", None),
        ("Hi", True, "User: a\nAssistant: b\nUser: c", None),
        ("Settings?", True, "Host: db\nUser: root", None),
        ("Hi", True, "See.\n```\nx\nUser: a\n```", None),
        ("Weather?", True, "Action: look\nObservation: rain", "\nObservation:"),
        ("Question: x\nThought: y\nAction:", False, " look\nObservation: rain", "\nObservation:"),
        ("Question: x\nThought: y\nAction: a\nObservation: o\nThought:", False, " so\nAction: b", None),
        ("Lab report", True, "Method: heat it\nObservation: it melts", None),
        (SHOTS, False, " r\nA: 2\n\nQ: Three?", "\nQ:"),
        (SHOTS, False, " r\nA: 2", None),
        ("English: cat\nFrench: chat\nEnglish: dog\nFrench:", True, "chien\nEnglish: cow", "\nEnglish:"),
        ("Q: a\nA: b\nWrite two more.", True, "Sure.\nQ: c\nA: d\nQ: e", None),
        ("A conversation.\nAnn: hi\nBob:", False, " hello\nAnn: bye", "\nAnn:"),
        ("Q: 2 + 2?\nA:", False, " 4\nB: 5", "\n"),
        ("Q: How?\nA:", False, " In steps.\nStep 1: mix", None),
    ],
)
def test_a_line_that_was_not_the_models_to_write(prompt, is_chat, answer, stop):
    found = invented_turn(answer, prompt, is_chat)
    assert (found and found.stop) == stop
    assert not found or answer.index(stop) == found.start


@pytest.mark.parametrize(
    ("answer", "stop"),
    [
        ("Admin: manages accounts.\nIt can also delete them.\n\nUser: reads posts.", None),
        ("Chimp: 48 chromosomes.\nThey live in Africa.\n\nHuman: 46 chromosomes.", None),
        ("Use these.\nUser: root\nHost: db", None),
        ("Note: be early.\nGood luck.\nUser: thanks\nAssistant: ok", "\nUser:"),
        ("Good luck.\nUser: thanks", "\nUser:"),
    ],
)
def test_a_labelled_list_is_not_a_conversation(answer, stop):
    found = invented_turn(answer, "Tell me.", is_chat=True)
    assert (found and found.stop) == stop


def test_lookalikes():
    spellings = ["<｜User｜>", "<｜end▁of▁sentence｜>", "<|im_end|>"]
    typed = ["<|User|>", "<|end_of_sentence|>", "<|IM_END|>", "<|im_end|>", "User", " "]
    assert [lookalike_of(text, spellings) for text in typed] == [*spellings, None, None, None]
