from functools import partial

import pytest

import inspector
from inspector import InspectorError
from inspector.api.result_files import parse_result, result_json
from inspector.tokenizing.prompt_encoding import MOST_NESTING, encoded_prompt, written_prompt
from inspector.tokenizing.vocabulary import Vocabulary
from tests.fake_server import chunk, words
from tests.helpers import sentencepiece_tokenizer

TEMPLATE = (
    "{{ bos_token }}{% for tool in tools or [] %}[{{ tool.function.name }}]{% endfor %}"
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
    "{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% if enable_thinking %}<think>{% endif %}{% endif %}"
)


def build_prompt(vocabulary, prompt, chat=None, template_args=None):
    has_template = bool(vocabulary.tokenizer.chat_template)
    return encoded_prompt(vocabulary, written_prompt(prompt, chat, template_args, has_template))


@pytest.fixture(scope="module")
def vocabulary():
    tokenizer = sentencepiece_tokenizer()
    tokenizer.chat_template = TEMPLATE
    return Vocabulary(tokenizer, "tiny")


def test_bos_is_added_exactly_once(vocabulary):
    for chat in (True, False):
        ids = build_prompt(vocabulary, "a", chat).ids
        assert (ids[0], ids.count(1)) == (1, 1)


def test_a_real_chat_is_what_transformers_builds(instruct):
    roles = ("system", "user", "assistant", "user")
    messages = [{"role": role, "content": f"Words of the {role} 終"} for role in roles]
    prompt = instruct.start(messages).start.prompt
    tokenizer = instruct.backend.vocabulary.tokenizer
    assert prompt.ids == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert prompt.text == tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)


def test_template_options_reach_the_template(vocabulary):
    def clock(zone: str):
        """Tell the time.

        Args:
            zone: Where.
        """

    prompt = build_prompt(vocabulary, "a", template_args={"tools": [clock], "enable_thinking": True})
    assert prompt.text == "<s>[clock]user:a</s>assistant:<think>"


def test_a_last_assistant_message_is_continued(vocabulary):
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "bc"}]
    assert build_prompt(vocabulary, messages).text == "<s>user:a</s>assistant:bc"


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ("", {}, "empty"),
        ([], {}, "empty"),
        ([{"role": "user", "content": ""}], {}, "empty"),
        ([{"content": "a"}], {}, "Message 1 needs a role"),
        ({"role": "user", "content": "a"}, {}, "list of messages"),
        ([{"role": "system", "content": "a"}], {}, "No system role"),
        ([{"role": "user", "content": "a"}], {"chat": False}, "need a chat template"),
        ("a", {"template_args": {"tokenize": True}}, "not a template option"),
        ("a", {"template_args": [1]}, "JSON object"),
        pytest.param("a" * 2_000_001, {"chat": False}, "the limit is 2,000,000", id="huge"),
    ],
)
def test_bad_prompts_are_named(vocabulary, prompt, options, cause):
    with pytest.raises(InspectorError, match=cause):
        build_prompt(vocabulary, prompt, **options)


def nested(levels):
    value = "a"
    for level in range(levels):
        value = [value] if level % 2 else {"x": value}
    return value


def test_the_deepest_input_that_is_accepted_can_be_saved_and_reopened(fake):
    def prompt(levels):
        return [{"role": "user", "content": "a", "extra": nested(levels - 2)}]

    def options(levels):
        return {"tools": nested(levels - 1)}

    fake.answer([*words("a"), chunk("", finish="stop")])
    model = inspector.load(fake.url)
    for run in (model.trace, partial(model.forecast, samples=2)):
        result = run(prompt(MOST_NESTING), template_args=options(MOST_NESTING))
        assert parse_result(result_json(result), "it").request == result.request
        for levels in (MOST_NESTING + 1, 5000):
            with pytest.raises(InspectorError, match="messages must not be nested more than 64"):
                run(prompt(levels))
            with pytest.raises(InspectorError, match="template_args must not be nested more than 64"):
                run("a", template_args=options(levels))
