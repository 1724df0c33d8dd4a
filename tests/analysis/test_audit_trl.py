"""What the audit says of every turn's end, of text that is left out, and of files that TRL misreads."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

import inspector
from inspector import InspectorError
from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.trainer_presets import PRESET_OPTIONS
from inspector.analysis.audit.trainers.preset import preset_named
from inspector.tokenizing.vocabulary import Vocabulary
from tests.analysis.test_auditing import JUNK, audited, chat, jsonl, reopened, statuses
from tests.helpers import INSTRUCT, sentencepiece_tokenizer

LONG = "It went on. " * 80
CALL = {"name": "lamp", "arguments": "{}"}


def templated(turn="{{ m.content }}<|end|>", only=""):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.add_tokens(["<|start|>", "<|end|>"], special_tokens=True)
    tokenizer.chat_template = (
        f"{{% for m in messages {only} %}}<|start|>{{{{ m.role }}}}\n{turn}{{% endfor %}}"
        "{{ '<|start|>assistant\n' if add_generation_prompt }}"
    )
    return Vocabulary(tokenizer, "test")


def under(vocabulary, rows, **options):
    return inspector.audit(jsonl(rows), vocabulary, **options)


def codes(result):
    return [it.code for it in result.findings if it.severity != "note"]


def sharegpt(*contents):
    return [{"from": ("human", "gpt")[n % 2], "value": it} for n, it in enumerate(contents)]


def parts(*texts):
    return chat(*([{"type": "text", "text": it}] for it in texts))


def test_content_parts_that_the_template_drops_or_refuses():
    drops = templated("{{ m.content if m.content is string else '' }}<|end|>")
    result = under(drops, [parts("Hi", LONG)], max_length=64)
    assert [it.code for it in result.errors] == ["text_dropped"]
    assert "join each message's parts" in result.errors[0].remedy
    assert codes(under(drops, [chat("Hi", "Yo")])) == []
    refused = audited([parts("Hi", "Yo")], INSTRUCT)
    assert (codes(refused), refused.rows, reopened(refused).is_consistent) == (["trainer_fails"], 0, True)


@pytest.mark.parametrize("call", [{"function_call": CALL}, {"tool_calls": [{"type": "function", "function": CALL}]}])
def test_tool_calls_reach_the_template(call):
    rows = [{"messages": [*chat("Lamp on.")["messages"], {"role": "assistant", **call}]}]
    assert codes(audited(rows, INSTRUCT)) == ["trainer_fails"]
    assert "a tool call of message 2" in under(templated(), rows).errors[0].evidence
    assert codes(under(templated("{{ m.content }}{{ m.tool_calls }}{{ m.function_call }}<|end|>"), rows)) == []


def test_dropped_tools_and_reasoning():
    assert "list of tools" in under(templated(), [chat("a", "b") | {"tools": [CALL]}]).errors[0].evidence
    strips = templated("{{ m.content.split('</think>')[-1] }}<|end|>")
    assert "reasoning" in under(strips, [chat("a", "<think>Hm</think>b")]).errors[0].evidence
    assert codes(under(strips, [chat("a", "<think>Hm</think>b", "c", "d")])) == []


def test_sharegpt_roles_are_left_alone_even_in_a_late_row():
    usual = {"conversations": [{"from": "user", "value": "a"}, {"from": "assistant", "value": "b"}]}
    vocabulary = templated(only="if m.role in ('user', 'assistant')")
    assert codes(under(vocabulary, [usual])) == []
    result = under(vocabulary, [usual] * 60 + [{"conversations": sharegpt("a", "b")}])
    [finding] = result.findings
    assert (finding.code, finding.title) == ("wrong_text_trained", "TRL leaves “human” and “gpt” as they are.")
    assert "drops those turns" in finding.evidence
    kept = under(templated(), [{"conversations": sharegpt("a", "b"), "tools": [CALL]}])
    assert "drops those turns" not in kept.findings[0].evidence
    assert ("for the converted file" in result.summary, statuses(result)) == (True, {"ok": 61})
    assert reopened(result) == result


@pytest.mark.parametrize(
    "row",
    [
        {"conversations": sharegpt("a", "b", "c"), "chosen": sharegpt("", LONG)[1], "rejected": sharegpt("", "d")[1]},
        {"prompt": "a", "chosen": chat("a", LONG)["messages"], "rejected": chat("a", "b")["messages"]},
        {"prompt": "a", "chosen": LONG, "rejected": "b"},
        {"instruction": "a", "output": "b", "system": LONG},
        {"instruction": "a", "output": "b", "history": [["c", LONG]]},
        {"conversations": sharegpt("a", "b"), "system": LONG},
    ],
)
def test_chosen_system_and_history_count(row):
    assert [statuses(audited([row], INSTRUCT, limit)) for limit in (128, 999)] == [{"truncated": 1}, {"ok": 1}]


def test_columns_that_are_left_out():
    result = audited([chat("a", "b") | {"system": "Be kind.", "source": "web", "score": 3}], INSTRUCT)
    assert [(it.severity, it.title) for it in result.findings] == [
        ("warning", "The column “system” is left out."),
        ("note", "The column “source” is left out."),
    ]
    alpaca = {"instruction": "Hi", "input": "", "output": "Yo"}
    assert audited([alpaca | {"text": "Q: Hi A: Yo"}]).findings == []
    assert "wrong_text_trained" in codes(audited([alpaca | {"text": "Q: Hi"}]))


def test_trl_learns_a_reply_of_weight_zero():
    def weighted(weight):
        return [{"messages": [*chat("a")["messages"], {"role": "assistant", "content": "b", "weight": weight}]}]

    assert [codes(audited(weighted(it), INSTRUCT, assistant_only=True)) for it in (0, 1)] == [["weight_ignored"], []]


@pytest.mark.parametrize(
    ("earlier", "status"),
    [
        ("{% generation %}{{ m.content }}<|end|>{% endgeneration %}", "ok"),
        ("{% generation %}{{ m.content }}{% endgeneration %}<|end|>", "masked"),
        ("{{ m.content }}<|end|>", "masked"),
        ("{% generation %}{{ m.content }}{% endgeneration %}", "missing"),
    ],
)
def test_earlier_turns_ends(earlier, status):
    vocabulary = templated(
        "{% if m.role == 'user' %}{{ m.content }}<|end|>{% elif loop.last %}"
        f"{{% generation %}}{{{{ m.content }}}}<|end|>{{% endgeneration %}}{{% else %}}{earlier}{{% endif %}}"
    )
    result = under(vocabulary, [chat("a", "b", "c", "d"), chat("a<|end|>", "b", "c", "d")], assistant_only=True)
    assert statuses(result) == {status: 2}
    assert status == "ok" or "earlier turns" in result.errors[0].evidence


@given(
    st.lists(st.sampled_from(["a", "", "assistant", "user", "<|im_end|> x", "\n", "</think>"]), min_size=2, max_size=7)
)
def test_no_text_makes_a_sound_template_look_faulty(contents):
    result = audited([chat(*contents)], INSTRUCT, 999, assistant_only=True)
    assert (statuses(result), result.tallies["emptied"]) == ({"ok": 1}, 0)


def test_a_template_that_cues_another_reply_unasked_still_ends_the_last():
    vocabulary = templated()
    vocabulary.tokenizer.chat_template = vocabulary.tokenizer.chat_template.replace("add_generation_prompt", "true")
    assert statuses(under(vocabulary, [chat("a", "b"), chat("a", "b", "c", "d")])) == {"ok": 2}


def test_rendered_text_may_end_with_the_turn_end():
    rows = [{"text": "<|start|>assistant\nYo<|end|>\n"}, {"text": "<|start|>user\nHi<|end|><|start|>assistant\nYo"}]
    assert statuses(under(templated(), rows, preset="collator")) == {"ok": 1, "missing": 1}


def test_an_unmarked_template_with_and_without_trl(monkeypatch):
    assert codes(under(templated(), [chat("a", "b")], assistant_only=True)) == ["trainer_fails"]
    monkeypatch.setitem(sys.modules, "trl", None)
    result = under(templated(), [chat("a", "b")], assistant_only=True)
    assert (codes(result), statuses(result)) == (["trainer_unknown"], {"ok": 1})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"packing": "bfd"}, {"truncated": 2}),
        ({"packing": "bfd_split"}, {"ok": 1, "truncated": 1}),
        ({"packing": "wrapped"}, {"ok": 2}),
        ({"truncation": "keep_end"}, {"ok": 2}),
    ],
)
def test_packing_and_truncation(options, expected):
    assert statuses(audited([{"text": "a b c d"}, {"text": "a b c d e"}], max_length=4, **options)) == expected


def test_pre_tokenised_rows():
    ids = [64, 65, 50256]
    rows = [{"input_ids": ids, "labels": ids}, {"input_ids": ids, "labels": [64, 65, -100]}, {"input_ids": ids[:2]}]
    result = audited([*rows, {"input_ids": [64, 99_999]}, {"input_ids": ids, "labels": [1]}])
    assert (statuses(result), len(result.bad_rows)) == ({"ok": 1, "masked": 1, "missing": 1}, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"packing": "tight"}, "no packing called"),
        ({"template": "qwen"}, "no option template"),
        ({"preset": "collator", "eos_token": "<no>"}, "not in the vocabulary"),
        ({"preset": "trainer"}, "live trainer"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InspectorError, match=cause):
        audited([{"text": "a"}], **options)


@given(
    st.sampled_from(
        [
            {"conversations": sharegpt("a", "b")},
            {"conversations": sharegpt("a"), "chosen": sharegpt("a", "b")[1], "rejected": sharegpt("a", "c")[1]},
            {"chosen": "a b", "rejected": "a c"},
            {"instruction": "a", "output": "b"},
            {"text": "a"},
            {"input_ids": [50, 2]},
        ]
    ),
    st.sampled_from(["conversations", "chosen", "rejected", "system", "history", "labels", "prompt", "messages"]),
    JUNK,
)
def test_a_damaged_row_of_any_shape_is_accounted_for(sound, key, junk):
    result = audited([sound, sound | {key: junk}], INSTRUCT)
    assert result.rows + len(result.bad_rows) == 2


def test_an_audit_stored_without_the_newer_fields_opens():
    result, adapter = audited([{"text": "a"}]), TypeAdapter(Audit)
    stored = json.loads(adapter.dump_json(result))
    for name in ("remarks", "caveat", "reasons", "method", "remedies"):
        del stored[name]
    for name in ("template", "eos_token", "packing", "truncation"):
        del stored["request"][name], stored["recipe"][name]
    assert adapter.validate_json(json.dumps(stored)) == result


@pytest.mark.parametrize("preset", PRESET_OPTIONS)
def test_the_page_offers_each_presets_own_options(preset):
    assert set(PRESET_OPTIONS[preset]) == set(preset_named(preset).options)
