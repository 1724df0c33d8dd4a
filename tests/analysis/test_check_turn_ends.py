"""The check on each way in which a template can end a turn, and its verdict on the weights."""

import json
from types import SimpleNamespace

import pytest
from tokenizers import AddedToken, normalizers

import inspector
from inspector.analysis.check_model import CheckRequest, check_config
from inspector.analysis.check_weights import with_weights
from inspector.common.progress import silent
from inspector.storage.model_files import locate
from inspector.tokenizing.stop_config_files import read_stop_config
from inspector.trace.model_choice import ModelChoice
from tests.helpers import sentencepiece_tokenizer

CALLS = "{% for c in m.tool_calls or [] %}{{ c.function | tojson }}{% endfor %}"


def turns(body, cue="<open>assistant: "):
    return "{% for m in messages %}" + body + "{% endfor %}{% if add_generation_prompt %}" + cue + "{% endif %}"


HEAD = "<open>{{ m.role }}: "
REASONING = "{% if m.reasoning_content %}{{ m.reasoning_content }}<part>{% endif %}"
THEN_DONE = "{{ m.content }}<part>{{ '<done>' if m.role == 'assistant' }}"
TEMPLATES = {
    "channels": turns(HEAD + "<|channel|>{{ m.content }}" + CALLS + "{{ '<|call|>' if m.tool_calls else '<|end|>' }}"),
    "reasons": turns(HEAD + REASONING + THEN_DONE),
    "separates": turns(HEAD + THEN_DONE),
    "closes each part": turns(
        HEAD + "{% for p in m.content %}{{ p.text }}<part>{% endfor %}{{ '<done>' if m.role == 'assistant' }}"
    ),
    "one closer for both": turns(HEAD + REASONING + "{{ m.content }}<part>"),
    "last turn only": turns(HEAD + "{{ m.content }}<part>{{ '<done>' if loop.last and m.role == 'assistant' }}"),
    "needs parts": turns(HEAD + "{% for p in m.content %}{{ p.text }}{% endfor %}<done>"),
    "refuses strings": turns(HEAD + "{{ raise_exception('no') if m.content is string }}{{ m.content[0].text }}<done>"),
    "built-in tools": turns(
        HEAD + "{{ m.content }}" + CALLS + "{{ '<more>' if m.tool_calls and builtin_tools else '<done>' }}"
    ),
    "tag then role": turns("<{{ m.role }}>{{ m.content }}{{ '</answer>' if m.role == 'assistant' }}", "<assistant>"),
    "needs tools": "{% for tool in tools %}{% endfor %}" + turns(HEAD + "{{ m.content }}<done>"),
    "needs reasoning": turns(HEAD + "{{ m.thinking + m.content if m.role == 'assistant' else m.content }}<done>"),
    "plain text": turns("{{ m.role }}: {{ m.content }}\n\n", "assistant:"),
    "drops the text": turns(HEAD + "<done>"),
}
SPECIALS = ["</answer>", "<open>", "<part>", "<done>", "<more>", "<user>", "<assistant>"]
SPECIALS += ["<|channel|>", "<|end|>", "<|call|>", "<|return|>"]


def saved(folder, template, stops, ordinary=(), eos=None, **generation):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": [it for it in SPECIALS if it not in ordinary]})
    tokenizer.add_tokens(list(ordinary))
    tokenizer.chat_template, tokenizer.eos_token = TEMPLATES.get(template, template), eos or "</s>"
    tokenizer.save_pretrained(folder)
    generation["eos_token_id"] = tokenizer.convert_tokens_to_ids(["</s>", *stops])
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return tokenizer


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("template", "stops", "expected", "corrected"),
    [
        ("channels", ["<|return|>", "<|call|>"], [], None),
        ("channels", ["<|return|>", "<|end|>", "<|call|>"], ["stop_inside_turn"], ["<|return|>", "<|call|>"]),
        ("channels", [], ["turn_end_not_stop"] * 2, ["<|return|>", "<|call|>"]),
        ("reasons", ["<done>"], [], None),
        ("reasons", ["<part>"], ["stop_inside_turn", "turn_end_not_stop"], ["<done>"]),
        ("separates", ["<done>"], [], None),
        ("separates", [], ["turn_end_not_stop"], ["<done>"]),
        ("separates", ["<part>"], ["not_checked"], None),
        ("closes each part", ["<part>", "<done>"], ["stop_inside_turn"], ["<done>"]),
        ("one closer for both", ["<part>"], ["not_checked"], None),
        ("one closer for both", [], ["not_checked"], None),
        ("last turn only", ["<done>"], ["not_checked"], None),
        ("needs parts", [], ["turn_end_not_stop"], ["<done>"]),
        ("refuses strings", ["<done>"], [], None),
        ("built-in tools", ["<done>"], ["turn_end_not_stop"], ["<done>", "<more>"]),
        ("tag then role", ["<user>"], [], None),
        ("needs tools", ["<done>"], [], None),
        ("needs reasoning", ["<done>"], [], None),
        ("plain text", [], ["no_turn_end"], None),
        ("drops the text", [], ["not_checked"], None),
    ],
    ids=str,
)
def test_findings_and_the_edit(tmp_path, template, stops, expected, corrected):
    tokenizer = saved(tmp_path, template, stops)
    result = inspector.check(tmp_path)
    assert codes(result) == expected
    assert (result.engine_outcomes["transformers"] == "stops too early") == ("stop_inside_turn" in expected)
    assert "not_checked" not in expected or result.engines["transformers"] is None
    if corrected is None:
        assert result.generation_config is None
    else:
        ids = json.loads(result.generation_config)["eos_token_id"]
        assert tokenizer.convert_ids_to_tokens(ids) == ["</s>", *corrected]
        (tmp_path / "generation_config.json").write_text(result.generation_config)
        assert codes(inspector.check(tmp_path)) == []


def test_a_tokenizer_s_eos_that_closes_reasoning_is_not_copied_into_the_config(tmp_path):
    saved(tmp_path, "reasons", ["<done>"], eos="<part>")
    result = inspector.check(tmp_path)
    assert (codes(result), result.errors, result.diff) == (["stop_inside_turn"], [], None)
    assert result.stops_early == ["vllm", "llama.cpp", "sglang", "textbook"]


def test_a_turn_end_that_is_an_ordinary_token_is_found_and_kept(tmp_path):
    saved(tmp_path, "needs parts", ["<done>"], ordinary=["<done>"])
    result = inspector.check(tmp_path)
    assert (result.turn_end, codes(result), result.diff) == (["<done>"], ["turn_end_not_special"], None)


def test_plain_text_is_ended_by_a_stop_string_or_by_its_own_token(tmp_path):
    saved(tmp_path, "plain text", [], stop_strings=["assistant:"])
    assert "user:" in inspector.check(tmp_path).findings[0].remedy
    saved(tmp_path, "plain text", [], stop_strings=["\nuser:"])
    assert codes(inspector.check(tmp_path)) == []
    saved(tmp_path, "plain text", ["\n\n"], ordinary=["\n\n"])
    result = inspector.check(tmp_path)
    assert (codes(result), result.diff) == ([], None)


@pytest.mark.parametrize(
    ("settings", "gap", "expected"),
    [
        ({"normalized": True}, "", ["stop_spelling_splits"]),
        ({"normalized": False, "single_word": True}, "", ["stop_spelling_splits"]),
        ({"normalized": False, "single_word": True}, " ", []),
        ({"normalized": False}, "", []),
    ],
    ids=str,
)
def test_a_turn_end_must_be_one_token_after_a_word(tmp_path, settings, gap, expected):
    tokenizer = saved(tmp_path, turns("{{ m.content }}" + gap + "<stop>"), [])
    tokenizer.backend_tokenizer.normalizer = normalizers.Prepend("▁")
    tokenizer.add_tokens([AddedToken("<stop>", special=True, **settings)], special_tokens=True)
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [2, len(tokenizer) - 1]}))
    assert codes(inspector.check(tmp_path)) == expected


def weighed(folder, probabilities, adapter=None):
    """The finding on weights that give the turn end these probabilities, and the texts that were scored."""
    files = base = locate(folder)
    if adapter is not None:
        (folder / "adapter").mkdir()
        (folder / "adapter" / "adapter_config.json").write_text(json.dumps(adapter))
        files = locate(folder / "adapter")
    config, scored = read_stop_config(files, base), []

    def score(prompt, reply):
        scored.append(reply)
        return SimpleNamespace(steps=[SimpleNamespace(probability=probabilities[len(scored) - 1])])

    [finding] = with_weights(check_config(CheckRequest(ModelChoice("m")), config), config, score, silent).findings
    return finding, scored


@pytest.mark.parametrize(
    ("probabilities", "code", "severity"),
    [
        ([0.4, 0.99, 0.7, 0.05], "turn_end_learned", "note"),
        ([0.9, 0.9, 0.01, 0.01], "turn_end_untrained", "warning"),
        ([0.99, 0.0, 0.0, 0.0], "turn_end_untrained", "error"),
        ([0.06] * 4, "turn_end_untrained", "error"),
    ],
)
def test_every_reply_counts_in_the_verdict_on_the_weights(tmp_path, probabilities, code, severity):
    saved(tmp_path, "needs parts", ["<done>"])
    finding, _ = weighed(tmp_path, probabilities)
    assert (finding.code, finding.severity) == (code, severity)


@pytest.mark.parametrize(
    ("template", "scored"),
    [
        (turns(HEAD + "<|channel|>" + THEN_DONE), "<|channel|>{}<part>"),
        (turns(HEAD + "{{ m.content }}{{ '<done>' if loop.last else '<part>' }}"), "{}"),
        (turns(HEAD + "{{ m.content }}<done>", "<open>assistant: <think>"), "That is simple.\n</think>\n\n{}"),
    ],
    ids=["in parts", "last turn differs", "prompt opens reasoning"],
)
def test_a_reply_is_scored_as_the_model_would_write_it(tmp_path, template, scored):
    saved(tmp_path, template, ["<done>"])
    assert weighed(tmp_path, [1] * 4)[1][0] == scored.format("The capital of France is Paris.")


@pytest.mark.parametrize(
    ("adapter", "is_frozen"),
    [
        ({"target_modules": ["q_proj"], "modules_to_save": None}, True),
        ({"target_modules": "all-linear"}, True),
        ({"modules_to_save": ["embed_tokens", "lm_head"]}, False),
        ({"trainable_token_indices": [5]}, False),
    ],
)
def test_an_adapter_with_frozen_embeddings_is_told_what_to_train(tmp_path, adapter, is_frozen):
    saved(tmp_path, "needs parts", ["<done>"])
    remedy = weighed(tmp_path, [0.0] * 4, adapter)[0].remedy
    assert ("modules_to_save" in remedy, "base weights" in remedy) == (is_frozen, False)
