"""The preset for LLaMA-Factory against its own converters, templates and supervised processor."""

import os

import pytest

from inspector.analysis.audit.labelled_example import IGNORE_INDEX
from tests.engines.trainer_wheels import LlamaFactory
from tests.preset_cases import messages, outcomes, random_rows, sharegpt, vocabulary_of

WHEEL = os.environ.get("STOP_INSPECTOR_LLAMA_FACTORY_WHEEL")
pytestmark = [pytest.mark.engines, pytest.mark.skipif(not WHEEL, reason="`make test-engines` fetches its wheel")]

# A family, and the name of LLaMA-Factory's template. With no name it reads the tokenizer's, or has none.
TEMPLATES = [
    *(("smollm2", None), ("qwen2_5", None), ("qwen2_5", "qwen"), ("qwen3", "qwen3")),
    *(("llama3", "llama3"), ("gemma", "gemma"), ("phi3", "phi")),
    *(("base", None), ("base", "default"), ("base", "alpaca")),
]


@pytest.fixture(scope="module")
def factory():
    with LlamaFactory.loaded(WHEEL) as loaded:
        yield loaded


@pytest.mark.parametrize(("family", "template"), TEMPLATES)
def test_rows_get_llama_factory_s_labels(factory, family, template):
    vocabulary = vocabulary_of(family)
    for kind, length, on_prompt in (("alpaca", 60, False), ("sharegpt", 35, False), ("messages", 110, True)):
        rows = random_rows(kind)
        theirs = factory.outcomes(rows, vocabulary.tokenizer, length, template, train_on_prompt=on_prompt)
        assert (
            outcomes("llama-factory", rows, vocabulary, length, template=template, mask_prompt=not on_prompt) == theirs
        )
        lengths = {len(it[0]) for it in theirs if isinstance(it, tuple)}
        assert min(lengths) < max(lengths) == length


def test_efficient_eos_learns_the_same_positions(factory):
    """There a label differs from its token, which an example does not record."""
    vocabulary, rows = vocabulary_of("glm4moe"), random_rows("alpaca")

    def learned(results):
        return [(ids, [label != IGNORE_INDEX for label in labels]) for ids, labels in results]

    theirs = factory.outcomes(rows, vocabulary.tokenizer, 90, "glm4_moe")
    assert learned(outcomes("llama-factory", rows, vocabulary, 90)) == learned(theirs)


def test_odd_rows_are_dropped_or_raise_as_in_llama_factory(factory):
    tools, call = ("human", "function_call", "observation", "gpt"), '{"name": "f", "arguments": {}}'
    chats = [sharegpt(), sharegpt("a"), sharegpt("a", None), sharegpt("<image>", "b"), {"conversations": "[]"}]
    chats += [sharegpt("a", "b", roles=roles) for roles in (["gpt"], ["human"], ["user", "assistant"])]
    chats += [sharegpt("s", "a", "b", roles=("system", "human", "gpt")), sharegpt("a", "s", roles=("human", "system"))]
    chats += [sharegpt("a", it, "b", "c", roles=tools) for it in (call, f"<tool_call>{call}</tool_call>", "{", "{}")]
    alpaca = [{"instruction": "a", "input": "", "output": output} for output in ("b", "", None, 3)]
    alpaca += [alpaca[0] | change for change in ({"instruction": None}, {"input": 3}, {"history": [["a"]]})]
    vocabulary = vocabulary_of()

    def fates(results):
        return [it if isinstance(it, str) else "kept" for it in results]

    for rows in (chats, alpaca, [messages("a", [{"type": "text", "text": "b"}]), messages("a", "b", "c")]):
        theirs = factory.outcomes(rows, vocabulary.tokenizer, 500)
        assert fates(outcomes("llama-factory", rows, vocabulary, 500)) == fates(theirs)
