"""Markers are learned from real templates, and a turn that they render is read back."""

import re
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from transformers.utils.chat_parsing import parse_response
from transformers.utils.chat_template_utils import render_jinja_template

from inspector.tokenizing.learned_markers import learn_markers
from inspector.trace.part_markers import Markers
from tests.trace.turns import traced

TEMPLATES = sorted((Path(find_spec("trl").origin).parent / "chat_templates").glob("*.jinja"))
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
THOUGHT, ANSWER = "Let me see.", "It rains."
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "Where"}}}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "description": "Looks", "parameters": PARAMETERS}}]
# A turn end that is not spelled like a special token, and one after which a template writes the next cue.
TURN_END = re.compile(r"\s*(</assistant>|<\|eot_id\|>).*", re.DOTALL)


def tokenizer(template, response_template=None):
    return SimpleNamespace(
        chat_template=template,
        response_template=response_template,
        special_tokens_map=TOKENS,
        get_chat_template=lambda *_: template,
    )


def read_back(template, replies, evidence, **options):
    """The turn in the first reply whose `evidence` the template writes, or None."""

    def render(chat, **more):
        return render_jinja_template([chat], chat_template=template, **TOKENS, **options, **more)[0][0]

    for reply in replies:
        try:
            prompt, whole = render([QUESTION], add_generation_prompt=True), render([QUESTION, reply])
        except Exception:  # templates refuse in their own ways
            continue
        cue, turn = (text.rpartition(QUESTION["content"])[2] for text in (prompt, whole))
        if evidence not in turn:
            continue
        # A cue may open or close reasoning that the finished turn writes otherwise.
        while not turn.startswith(cue):
            cue = cue[: max(0, cue.rfind("<"))]
        output = TURN_END.sub("", turn[len(cue) :])
        return traced(output, QUESTION["content"] + cue, learn_markers(tokenizer(template)), tools=TOOLS).turn
    return None


def reasoned(template):
    thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), THOUGHT)
    return read_back(template, [{"role": "assistant", "content": ANSWER, **thoughts}], THOUGHT, enable_thinking=True)


def called(template):
    calls = (
        {"type": "function", "id": "123456789", "function": {"name": "get_weather", "arguments": arguments}}
        for arguments in ({"city": "Bergen"}, '{"city": "Bergen"}')
    )
    replies = [{"role": "assistant", "content": "", "tool_calls": [call]} for call in calls]
    return read_back(template, replies, "Bergen", tools=TOOLS)


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_a_turn_that_trls_template_renders_is_read_back(path):
    template = path.read_text(encoding="utf-8")
    if turn := read_back(template, [{"role": "assistant", "content": ANSWER}], ANSWER):
        assert (turn.reasoning, turn.answer.strip(), turn.tool_calls) == ("", ANSWER, ())
    if turn := reasoned(template):
        assert (turn.reasoning, turn.answer.strip(), turn.ended_in) == (THOUGHT, ANSWER, "answer")
    if turn := called(template):
        [call] = turn.tool_calls
        assert (call.name, turn.answer.strip(), turn.ended_inside_call) == ("get_weather", "", False)
        assert "Bergen" in call.arguments


UNKNOWN_FAMILY = (
    "{% for m in messages %}<|{{ m.role }}|>{% if m.reasoning %}<muse>{{ m.reasoning }}</muse>{% endif %}"
    "{{ m.content }}{% for c in m.tool_calls or [] %}<act>{{ c.function | tojson }}</act>{% endfor %}<|done|>"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def test_a_family_that_we_do_not_know_is_learned():
    assert learn_markers(tokenizer(UNKNOWN_FAMILY)) == (
        Markers("reasoning", "<muse>", "</muse>"),
        Markers("tool_call", "<act>", "</act>"),
    )
    assert reasoned(UNKNOWN_FAMILY).reasoning == THOUGHT
    assert called(UNKNOWN_FAMILY).tool_calls[0].arguments == '{"city": "Bergen"}'


@pytest.mark.parametrize(
    "template",
    [
        None,
        "{{ raise_exception('no') }}",
        "{% broken",
        # Reasoning that nothing but the role opens cannot be told from an answer.
        "{% for m in messages %}<|{{ m.role }}|>{{ m.reasoning }}<hr>{{ m.content }}{% endfor %}"
        "{{ '<|assistant|>' if add_generation_prompt }}",
    ],
)
def test_nothing_is_learned_without_evidence(template):
    assert learn_markers(tokenizer(template)) == ()


def test_a_response_template_gives_the_parts_that_transformers_parses():
    fields = {
        "thinking": {"open": "((", "close_pattern": r"\)\)\s*"},
        "tool_calls": {"open_pattern": r"\n?<do>", "close": "</do>", "content": "json", "repeats": True},
        "content": {"close": "<|done|>"},
    }
    response_template = {"start_anchor": "<|bot|>", "fields": fields}
    output = '((Hm.))\nOne moment.\n<do>{"name": "f", "arguments": {}}</do>'
    theirs = parse_response(output, response_template, prefix="<|bot|>")
    turn = traced(output, "<|bot|>", learn_markers(tokenizer(None, response_template))).turn
    assert (turn.reasoning, turn.answer.strip()) == (theirs["thinking"], theirs["content"])
    assert [call.name for call in turn.tool_calls] == [call["name"] for call in theirs["tool_calls"]]


@pytest.mark.parametrize("odd", [7, {"fields": []}, {"fields": {"thinking": {"open_pattern": "(a+)+$", "close": "b"}}}])
def test_a_response_template_that_is_not_plain_text_is_passed_over(odd):
    assert learn_markers(tokenizer(None, odd)) == ()
