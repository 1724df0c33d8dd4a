import json

import pytest

from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.tokenizing.turn_end import Markers, find_turn_ends
from inspector.tokenizing.turn_probes import render_probes
from tests.helpers import SHARED

EACH = "{% for m in messages %}"
BODY = "{{ m.content }}{% for call in m.tool_calls or [] %}{{ call.function.arguments | tojson }}{% endfor %}"
SPECIALS = [
    "<|end|>",
    "<open>",
    "<close>",
    "<eos>",
    "<return>",
    "<call>",
    "<user>",
    "<assistant>",
    "<tool>",
    "<｜end▁｜>",
]


def ends_of(template, specials):
    probes = render_probes(
        lambda chats, options: ChatTemplate(template, options).render_many(chats), TemplateRefusedError
    )
    return find_turn_ends(probes, Markers(specials, specials.__contains__)).spellings


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (EACH + "<open>" + BODY + "<close>\n{% endfor %}", ["<close>"]),
        (EACH + BODY + "<|end|>{% endfor %}<eos>", ["<|end|>"]),
        (EACH + BODY + "<｜end▁｜>{% endfor %}", ["<｜end▁｜>"]),
        (EACH + "<{{ m.role }}>" + BODY + "{% endfor %}", ["<user>", "<tool>"]),
        (
            EACH + BODY + "{{ '<call>' if m.tool_calls else '<return>' if loop.last else '<close>' }}{% endfor %}",
            ["<return>", "<call>"],
        ),
        (EACH + "{{ raise_exception('no') if m.tool_calls }}" + BODY + "<close>{% endfor %}", ["<close>"]),
        (EACH + BODY + "\n{% endfor %}", []),
        (EACH + "<open>{{ m.role }}: " + BODY + "\n{% endfor %}<open>assistant", []),
        (EACH + "<open>{{ m.role }}: " + BODY + "<close>{% endfor %}<open>assistant", ["<close>"]),
        (EACH + "<open>{{ m.role }}: " + BODY + "{{ '<close>' if not loop.last }}{% endfor %}", ["<close>"]),
    ],
    ids=[
        "chatml",
        "phi-3",
        "deepseek",
        "glm",
        "gpt-oss",
        "refuses tools",
        "plain text",
        "opener only",
        "always cues",
        "last turn open",
    ],
)
def test_each_shape_of_template(template, expected):
    assert ends_of(template, SPECIALS) == expected


@pytest.mark.skipif(not SHARED.exists(), reason="no real templates")
@pytest.mark.parametrize(
    ("family", "expected"), [("gemma", "<end_of_turn>"), ("qwen3", "<|im_end|>"), ("phi-3-mini", "<|end|>")]
)
def test_real_templates(family, expected):
    config = json.loads((SHARED / "models" / family / "tokenizer_config.json").read_text())
    specials = [token["content"] for token in config["added_tokens_decoder"].values() if token["special"]]
    template = "{% set bos_token = '' %}{% set eos_token = '<|endoftext|>' %}" + config["chat_template"]
    assert ends_of(template, specials) == [expected]
