"""What the two presets say of a file. `tests/engines` holds their labels against the trainers' own code."""

import json
import random

import pytest

import inspector
from inspector.analysis.audit.trainers.llama_factory import shared_cutoff
from inspector.common.errors import InspectorError
from inspector.storage.dataset_files import DataFile
from tests.preset_cases import messages, outcomes, sharegpt, vocabulary_of

ALPACA = {"instruction": "Greet.", "input": "", "output": "Hi."}
LONG = " cat" * 200


def audit(preset, rows, family="smollm2", length=100, **options):
    file = DataFile("rows.jsonl", "\n".join(map(json.dumps, rows)).encode())
    return inspector.audit(file, vocabulary_of(family), length, preset=preset, **options)


def counts(result):
    kinds = ("ok", "missing", "masked", "truncated", "dropped", "failed", "bad")
    return {kind: result.tallies[kind] for kind in kinds if result.tallies[kind]}


def faults(result):
    return {finding.code for finding in result.findings if finding.severity != "note"}


def learned(preset, row, family="smollm2", **options):
    [(_, labels)] = outcomes(preset, [row], vocabulary_of(family), 100, **options)
    return vocabulary_of(family).tokenizer.decode([label for label in labels if label >= 0])


@pytest.mark.parametrize("preset", ["axolotl", "llama-factory"])
@pytest.mark.parametrize("row", [ALPACA, sharegpt("a", "b", "c", "d"), messages("a", "b") | {"system": "Be brief."}])
def test_healthy_files_get_only_a_note_of_what_was_assumed(preset, row):
    result = audit(preset, [row])
    assert (counts(result), faults(result)) == ({"ok": 1}, set())
    assert "trainer_unknown" in {finding.code for finding in result.findings}


def test_what_each_trainer_learns():
    chat = sharegpt("a", "b", "c", "d")
    assert learned("axolotl", chat) == "b<|im_end|>d<|im_end|>"
    assert learned("axolotl", ALPACA, "base") == "Hi.<|endoftext|>"
    assert learned("llama-factory", chat) == "b<|im_end|>\nd<|im_end|>\n"
    assert learned("llama-factory", ALPACA, "qwen3") == "<think>\n\n</think>\n\nHi.<|im_end|>\n"
    assert learned("llama-factory", ALPACA, "base", template="alpaca") == "Hi.<|endoftext|>\n\n"


@pytest.mark.parametrize(("family", "end"), [("gemma", "<end_of_turn>"), ("llama3", "<|eot_id|>"), ("phi3", "<|end|>")])
def test_axolotl_leaves_out_a_turn_end_that_is_not_eos(family, end):
    rows = [messages("a", "b")]
    result = audit("axolotl", rows, family)
    assert counts(result) == {"masked": 1}
    assert any(f"eot_tokens: ['{end}']" in finding.remedy for finding in result.findings)
    assert counts(audit("axolotl", rows, family, eos_token=end)) == {"ok": 1}
    assert counts(audit("llama-factory", rows, family)) == {"ok": 1}


def test_axolotl_drops_long_rows_unless_told_to_truncate():
    rows = [ALPACA, ALPACA | {"output": LONG}, ALPACA | {"output": ""}]
    assert counts(audit("axolotl", rows)) == {"ok": 1, "dropped": 1, "missing": 1}
    assert counts(audit("axolotl", rows, truncation="keep_start")) == {"ok": 1, "truncated": 1, "missing": 1}


def test_axolotl_learns_neither_an_empty_reply_nor_a_sharegpt_tool_call():
    assert audit("axolotl", [messages("a", "", "b", "c")]).tallies["earlier masked"] == 1
    row = sharegpt("a", "{call}", "b", "c", roles=("human", "function_call", "observation", "gpt"))
    assert faults(audit("axolotl", [row])) == {"wrong_text_trained"}
    assert faults(audit("axolotl", [row], "qwen2_5")) == {"wrong_text_trained", "text_dropped"}


def test_llama_factory_cuts_a_long_prompt_and_keeps_the_answer_s_end():
    result = audit("llama-factory", [messages(LONG, "b")])
    assert (counts(result), faults(result)) == ({"ok": 1}, {"text_dropped"})
    rows = [messages("a", LONG), messages(LONG, "b", "c", "d")]
    result = audit("llama-factory", rows)
    assert counts(result) == {"truncated": 2}
    assert faults(audit("llama-factory", rows, length=result.length_for_all)) == set()


def test_llama_factory_skips_chats_that_do_not_alternate_and_raises_on_a_broken_call():
    tools = ("human", "function_call")
    rows = [sharegpt("a", "b"), sharegpt("a", "b", "c"), sharegpt("a", "b", roles=["gpt"])]
    rows += [sharegpt("a", call, roles=tools) for call in ('{"name": "f", "arguments": {}}', "{")]
    assert counts(audit("llama-factory", rows)) == {"ok": 2, "dropped": 2, "failed": 1}


def test_llama_factory_adds_no_eos_without_a_template():
    assert counts(audit("llama-factory", [ALPACA], "base")) == {"missing": 1}
    assert counts(audit("llama-factory", [ALPACA], "base", template="default")) == {"ok": 1}
    with pytest.raises(InspectorError, match="does not have"):
        audit("llama-factory", [ALPACA], "base", template="qwen")


def test_an_eos_added_to_a_cut_answer_does_not_count():
    rows = [messages("a", "b", "c", "d"), messages("a", LONG)]
    assert counts(audit("llama-factory", rows, "glm4moe")) == {"ok": 1, "truncated": 1}


def test_the_cutoff_is_shared():
    assert [shared_cutoff(*it, 100) for it in ((500, 20), (20, 500), (300, 100))] == [(80, 20), (20, 80), (75, 25)]
    rng = random.Random(0)
    for source, target, room in ([rng.randrange(1, 60) for _ in range(3)] for _ in range(2_000)):
        kept_source, kept_target = shared_cutoff(source, target, room)
        assert 0 <= kept_source <= source
        assert 0 <= kept_target <= target
        assert kept_source + kept_target == min(room, source + target)


@pytest.mark.parametrize("preset", ["axolotl", "llama-factory"])
def test_other_shapes_and_switches_are_refused(preset):
    with pytest.raises(InspectorError, match="reads Alpaca"):
        audit(preset, [{"text": "a"}])
    with pytest.raises(InspectorError, match="no setting"):
        audit(preset, [ALPACA], mask_pad_id=True)
