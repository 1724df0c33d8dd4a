"""The preset for axolotl against axolotl's own tokenizing and length filter."""

import os

import pytest

from inspector.tokenizing.vocabulary import Vocabulary
from tests.engines.trainer_wheels import Axolotl
from tests.helpers import sentencepiece_tokenizer
from tests.preset_cases import SPECIAL_TOKENS, messages, outcomes, random_rows, sharegpt, vocabulary_of

WHEEL = os.environ.get("STOP_INSPECTOR_AXOLOTL_WHEEL")
pytestmark = [pytest.mark.engines, pytest.mark.skipif(not WHEEL, reason="`make test-engines` fetches axolotl's wheel")]


@pytest.fixture(scope="module")
def axolotl():
    with Axolotl.loaded(WHEEL) as loaded:
        yield loaded


def calling(arguments):
    call = {"type": "function", "function": {"name": "add", "arguments": arguments}}
    turns = [{"role": "assistant", "content": "", "tool_calls": [call]}, {"role": "tool", "content": "3"}]
    question, reply = messages("1 + 2?", "It is 3.")["messages"]
    return {"messages": [question, *turns, reply], "tools": '[{"name": "add"}]'}


@pytest.mark.parametrize("family", ["smollm2", *SPECIAL_TOKENS])
@pytest.mark.parametrize(("kind", "train_on_inputs"), [("messages", False), ("sharegpt", False), ("messages", True)])
def test_chats_get_axolotl_s_labels(axolotl, family, kind, train_on_inputs):
    vocabulary, rows = vocabulary_of(family), random_rows(kind, 25)
    theirs = axolotl.outcomes(rows, vocabulary.tokenizer, 150, train_on_inputs)
    assert outcomes("axolotl", rows, vocabulary, 150, assistant_only=not train_on_inputs) == theirs
    assert "dropped" in theirs
    assert sum(isinstance(it, tuple) for it in theirs) > 5


@pytest.mark.parametrize("family", ["smollm2", "qwen2_5", "qwen3", "gemma"])
def test_odd_chats_fare_as_in_axolotl(axolotl, family):
    parts = [{"type": "text", "text": "Hi"}, {"type": "text", "text": " there"}]
    thought = "<think>\nHm.\n</think>\n\nYes."
    chats = [messages("a", parts), messages("a", thought, "b", thought), messages("a"), messages(), {"messages": 3}]
    chats += [calling('{"a": 1}'), calling({"a": 1}), calling("{a")]
    tool_roles = ("human", "function_call", "observation", "gpt")
    vocabulary = vocabulary_of(family)
    for rows in (chats, [sharegpt("a", "{}", "b", "c", roles=tool_roles), sharegpt("a", "b", roles=["gpt"])]):
        assert outcomes("axolotl", rows, vocabulary, 400) == axolotl.outcomes(rows, vocabulary.tokenizer, 400)


@pytest.mark.parametrize("family", ["smollm2", "base", "adds BOS", "adds EOS"])
@pytest.mark.parametrize("train_on_inputs", [False, True])
def test_alpaca_rows_get_axolotl_s_labels(axolotl, family, train_on_inputs):
    if family.startswith("adds"):
        tokenizer = sentencepiece_tokenizer()
        tokenizer.add_bos_token, tokenizer.add_eos_token = True, family == "adds EOS"
        vocabulary, length = Vocabulary(tokenizer, family), 350
    else:
        vocabulary, length = vocabulary_of(family), 110
    outputs = (None, 3, f"Done.{vocabulary.tokenizer.eos_token}")
    rows = random_rows("alpaca") + [{"instruction": "a", "output": output} for output in outputs]
    theirs = axolotl.outcomes(rows, vocabulary.tokenizer, length, train_on_inputs)
    assert outcomes("axolotl", rows, vocabulary, length, mask_prompt=not train_on_inputs) == theirs
    assert {"dropped", "raises"} <= {it for it in theirs if isinstance(it, str)}
