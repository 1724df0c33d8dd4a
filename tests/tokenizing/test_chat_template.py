import json
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

import inspector
from inspector import InspectorError
from inspector.tokenizing import template_process
from inspector.tokenizing.chat_template import ChatTemplate, TemplateLimitError, TemplateRefusedError
from inspector.tokenizing.prompt_encoding import encoded_prompt, written_prompt
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from tests.helpers import sentencepiece_tokenizer

CHAT = [{"role": "user", "content": "ab 終"}, {"role": "assistant", "content": "cd. é", "tool_calls": None}]
CALL = {"id": "call12345", "type": "function", "function": {"name": "clock", "arguments": {"zone": "UTC"}}}
TOOL_CHAT = [
    {"role": "system", "content": "Be brief."},
    CHAT[0],
    {"role": "assistant", "content": "", "reasoning": "Look it up.", "tool_calls": [CALL]},
    {"role": "tool", "name": "clock", "tool_call_id": "call12345", "content": "Noon"},
    CHAT[1],
]
PARAMETERS = {"type": "object", "properties": {"zone": {"type": "string", "description": "Where"}}}
TOOLS = [{"type": "function", "function": {"name": "clock", "description": "The time", "parameters": PARAMETERS}}]
ECHO = ChatTemplate("{{ messages[0].content }}", {})
LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def repeated(start, step):
    return f"{{% set n = namespace(x={start}, y={start}) %}}{{% for _ in range(99) %}}{step}{{% endfor %}}"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(template_process, "MOST_SECONDS", 0.3)


def test_real_templates_give_what_transformers_gives():
    tokenizer, compared, masks = sentencepiece_tokenizer(), 0, 0
    cases = [
        (CHAT, {"max_length": 1}),
        (CHAT[:1], {"add_generation_prompt": True, "enable_thinking": False, "bos_token": "<other>"}),
        (CHAT, {"continue_final_message": True}),
        (TOOL_CHAT, {"tools": TOOLS}),
    ]
    for path in sorted(Path(find_spec("trl").origin).parent.rglob("*.jinja")):
        tokenizer.chat_template = path.read_text("utf-8")
        for chat, options in cases:
            template = ChatTemplate.of(tokenizer, options)
            try:
                expected = tokenizer.apply_chat_template(chat, tokenize=False, **options)
            except Exception:
                with pytest.raises(TemplateRefusedError):
                    template.render(chat)
                continue
            assert template.render(chat) == expected, path.name
            compared += 1
            if "endgeneration" in tokenizer.chat_template and "continue_final_message" not in options:
                theirs = tokenizer.apply_chat_template(chat, return_assistant_tokens_mask=True, **options)
                assert template.assistant_mask(chat, tokenizer) == theirs["assistant_masks"], path.name
                masks += any(theirs["assistant_masks"])
    assert compared > 600 and masks > 50


@pytest.mark.parametrize(
    "source",
    [
        LOOPS,
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
        "{% if false %}{{ 9 ** (9 ** 9) }}{% endif %}",
        repeated("1", "{% set n.x = [n.x, n.x] %}{% set n.y = [n.y, n.y] %}") + "{{ n.x == n.y }}",
        "{{ a }}" * 140_000,
    ],
    ids=["silent loops", "macros", "constant folding", "one comparison", "slow to compile"],
)
def test_a_slow_template_is_stopped(impatient, source):
    with pytest.raises(TemplateLimitError, match=r"did not finish within its limit of 0\.3 seconds"):
        ChatTemplate(source, {}).render(CHAT)


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10 ** 9 }}",
        "{{ ([0] * 10 ** 8) | length }}",
        repeated("'ab'", "{% set n.x = n.x ~ n.x %}"),
        repeated("[0]", "{% set n.x = n.x + n.x %}"),
        "{{ 'a' | center(10 ** 9) }}",
        "{{ 'a'.ljust(10 ** 9) }}",
        "{{ 'a\nb' | indent(10 ** 9) }}",
        "{{ ('a' * 40000) | replace('a', 'a' * 40000) }}",
        "{{ '%1000000000d' | format(1) }}",
        "{{ '{:1000000000}'.format(1) }}",
        "{{ range(40000) | join('a' * 40000) }}",
        "{{ [1] | tojson(indent=10 ** 9) }}",
    ],
)
def test_a_template_that_blows_up_is_stopped(source):
    with pytest.raises(TemplateLimitError, match="limit of 512 MiB"):
        ChatTemplate(source, {}).render(CHAT)


def test_memory_is_bounded_where_the_kernel_does_not_do_it(monkeypatch):
    ECHO.render(CHAT)  # starts a process with the usual kernel limit
    monkeypatch.setattr(template_process, "MOST_MEMORY", 50 * 2**20)
    with pytest.raises(TemplateLimitError, match="limit of 50 MiB"):
        ChatTemplate("{% set x = messages[0].role * 20000000 %}" + LOOPS + "{{ x }}", {}).render(CHAT)


@pytest.mark.parametrize(
    ("source", "chats", "cause"),
    [
        ("a" * 1_000_001, 1, "has 1,000,001 characters"),
        ("{{ 'a' * 2000001 }}", 1, "wrote 2,000,001 characters"),
        ("{{ 'a' * 1000000 }}", 1000, "to each of many chats"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", 1, "calls itself too deeply"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", 1, "nests"),
        (5, 1, "must be text"),
    ],
    ids=["long template", "long text", "long texts", "recursion", "brackets", "a number"],
)
def test_other_bounds_are_named_and_the_next_chat_is_unharmed(source, chats, cause):
    with pytest.raises(InspectorError, match=cause):
        ChatTemplate(source, {}).render_many([CHAT] * chats)
    assert ECHO.render(CHAT) == "ab 終"


def test_the_bounds_are_for_each_chat_and_not_for_the_batch(impatient):
    busy = ChatTemplate("{% for _ in range(99999) %}{% endfor %}a", {})
    assert busy.render_many([CHAT] * 500) == ["a"] * 500
    texts = [letter * 2_000_000 for letter in "a終c"]
    assert ECHO.render_many([{"role": "user", "content": text}] for text in texts) == texts


def test_threads_get_their_own_answers_beside_a_template_that_hangs(impatient):
    with ThreadPoolExecutor(4) as threads:
        hanging = threads.submit(ChatTemplate(LOOPS, {}).render, CHAT)
        texts = threads.map(lambda n: ECHO.render([{"role": "user", "content": str(n)}]), range(200))
    assert list(texts) == [str(n) for n in range(200)]
    assert isinstance(hanging.exception(), TemplateLimitError)


def test_a_process_that_was_killed_while_idle_is_replaced():
    with template_process.template_process() as process:
        pass
    process._child.kill()
    process._child.wait()
    assert (psutil.pid_exists(process._child.pid), ECHO.render(CHAT)) == (False, "ab 終")


def test_a_model_s_own_template_is_bounded_wherever_it_is_rendered(impatient, tmp_path):
    tokenizer = sentencepiece_tokenizer()
    # The check's sample chat renders, so only the search for the turn end meets the loops.
    tokenizer.chat_template = "{% if messages[-1].tool_calls or slow %}" + LOOPS + "{% endif %}a"
    vocabulary = Vocabulary(tokenizer, "tiny")
    with pytest.raises(InspectorError, match="template of tiny did not finish"):
        turn_end_ids(vocabulary)
    with pytest.raises(InspectorError, match="template of tiny did not finish"):
        encoded_prompt(vocabulary, written_prompt("a", True, {"slow": True}, True))
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": 2}))
    findings = {finding.code: finding for finding in inspector.check(tmp_path).findings}
    assert "did not finish" in findings["template_fails"].evidence and "no_turn_end" not in findings
