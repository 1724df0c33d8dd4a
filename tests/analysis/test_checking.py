import json
import shutil
from contextlib import nullcontext

import gguf
import pytest
from pydantic import TypeAdapter
from transformers import AutoTokenizer

import inspector
from inspector import InspectorError
from inspector.analysis.check_model import CheckRequest, ModelCheck
from inspector.api.check import run_check
from inspector.storage.model_files import locate
from inspector.trace.model_choice import ModelChoice
from inspector.trace.result import Status
from tests.engines.llama_server import finish
from tests.helpers import BASE, FLAN, GPT2, INSTRUCT, SHARED, generated_ids, reference_model, sentencepiece_tokenizer

TEMPLATE = "{% for m in messages %}{{ m.content }}END{% endfor %}"


def codes(result, severity=None):
    return [finding.code for finding in result.findings if severity in (None, finding.severity)]


def reopened(result):
    adapter = TypeAdapter(ModelCheck)
    return adapter.validate_json(adapter.dump_json(result))


@pytest.mark.parametrize(
    "name", [INSTRUCT, "HuggingFaceTB/SmolLM2-360M-Instruct", BASE, GPT2, "distilbert/distilgpt2", FLAN]
)
def test_sound_models_get_no_errors(name):
    result = inspector.check(name)
    assert (codes(result, "error"), result.diff, set(result.engines.values())) == ([], None, {True})
    assert result.turn_end == (["<|im_end|>"] if "Instruct" in name else [])


def test_the_fix_clears_the_error_and_makes_generate_stop(hello, tmp_path):
    folder = shutil.copytree(locate(INSTRUCT).folder, tmp_path / "copy")
    (folder / "generation_config.json").write_text('{"eos_token_id": 0}')
    broken = inspector.check(folder)
    assert codes(broken, "error") == ["turn_end_not_stop"]
    assert [engine for engine, stops in broken.engines.items() if not stops] == ["transformers"]
    assert (folder / "generation_config.json").read_text() == '{"eos_token_id": 0}'
    assert len(generated_ids(reference_model(folder), hello.prompt.ids, 28)) == 28

    (folder / "generation_config.json").write_text(broken.generation_config)
    assert codes(inspector.check(folder)) == ["pad_equals_eos"]
    assert len(generated_ids(reference_model(folder), hello.prompt.ids, 28)) == 24


def test_weights_catch_the_base_model_in_the_instruct_template(load, tmp_path):
    load(BASE)
    folder = shutil.copytree(locate(BASE).folder, tmp_path / "dressed")
    AutoTokenizer.from_pretrained(INSTRUCT).save_pretrained(folder)
    (folder / "generation_config.json").write_text('{"eos_token_id": [0, 2]}')
    assert codes(inspector.check(folder), "error") == []
    assert codes(inspector.check(folder, weights=True), "error") == ["turn_end_untrained"]
    assert "turn_end_learned" in codes(inspector.check(INSTRUCT, weights=True))


def made(folder, end="</s>", start="", added=(), config=None, generation=None, **tokenizer_settings):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": list(added)})
    tokenizer.chat_template = start + TEMPLATE.replace("END", end)
    for name, value in tokenizer_settings.items():
        setattr(tokenizer, name, value)
    tokenizer.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"vocab_size": 290, "eos_token_id": 2} | (config or {})))
    if generation is not None:
        (folder / "generation_config.json").write_text(
            generation if isinstance(generation, str) else json.dumps(generation)
        )
    return folder


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"end": "<|end|>{{ eos_token if loop.last }}", "added": ["<|end|>"]}, ["turn_end_not_stop"]),
        ({"end": "<|end|></s>", "added": ["<|end|>"]}, []),
        ({"generation": {"eos_token_id": [2, 999]}}, ["id_out_of_range"]),
        ({"generation": {"eos_token_id": [2, 260]}}, ["id_names_other_token"]),
        ({"generation": {"eos_token_id": [2, "2"]}}, ["id_not_a_number"]),
        ({"generation": {}}, ["turn_end_not_stop", "no_stop_token", "sources_disagree"]),
        ({"generation": {"eos_token_id": 2}, "config": {"eos_token_id": 1}}, ["sources_disagree"]),
        ({"config": {"eos_token_id": None, "text_config": {"eos_token_id": 2}}}, []),
        ({"end": "<|im_end|>"}, ["stop_spelling_splits"]),
        ({"end": "<|end_of_sentence|>", "added": ["<｜end▁of▁sentence｜>"]}, ["stop_spelling_lookalike"]),
        ({"end": "\n"}, ["no_turn_end"]),
        ({"end": "{{ nope() }}"}, ["template_fails"]),
        ({"start": "{{ bos_token }}"}, ["bos_twice"]),
        ({"add_eos_token": True}, ["eos_appended"]),
        ({"pad_token": "</s>"}, ["pad_equals_eos"]),
        ({"generation": {"eos_token_id": 2, "min_new_tokens": 50, "max_length": 20}}, ["risky_default"] * 2),
        ({"generation": {"eos_token_id": 2, "suppress_tokens": [2]}}, ["stop_token_banned"]),
        ({"generation": '{\n"eos_token_id": 2,\n}'}, ["invalid_json", "not_checked"]),
    ],
    ids=str,
)
def test_each_fault(tmp_path, settings, expected):
    result = inspector.check(made(tmp_path, **settings))
    assert codes(result) == expected
    assert reopened(result) == result
    outcomes = set(result.engine_outcomes.values())
    assert "stops" not in outcomes and not ("runs on" in outcomes and result.summary.startswith("No errors"))
    assert expected != ["stop_token_banned"] or result.engines["transformers"] is False
    if expected[:1] == ["invalid_json"]:
        assert outcomes == {"unknown"}
        assert "line 3" in result.findings[0].evidence
    if result.generation_config and expected != ["id_not_a_number"]:
        (tmp_path / "generation_config.json").write_text(result.generation_config)
        assert codes(inspector.check(tmp_path)) == []


def test_a_partial_folder_is_checked_as_far_as_it_goes(tmp_path):
    added = {"1": {"content": "<eos>", "special": True}, "7": {"content": "<end_of_turn>", "special": True}}
    settings = {
        "added_tokens_decoder": added,
        "eos_token": "<eos>",
        "chat_template": TEMPLATE.replace("END", "<end_of_turn>"),
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    result = inspector.check(tmp_path)
    assert (result.turn_end, codes(result)) == (["<end_of_turn>"], ["not_checked"] * 2)
    assert [result.engines[name] for name in ("transformers", "llama.cpp", "textbook")] == [None, True, False]
    assert result.summary.endswith("Only the textbook loop, which stops on the tokenizer's EOS alone, would run on.")


@pytest.mark.skipif(not SHARED.exists(), reason="no real partial folders")
@pytest.mark.parametrize(
    ("family", "end"), [("gemma", "<end_of_turn>"), ("qwen3", "<|im_end|>"), ("phi-3-mini", "<|end|>")]
)
def test_real_partial_folders(family, end):
    result = inspector.check(SHARED / "models" / family)
    assert (result.turn_end, codes(result, "error")) == ([end], [])


@pytest.mark.parametrize(
    ("end", "kind", "eot", "expected"),
    [
        ("<stop>", "CONTROL", None, ["turn_end_not_stop"]),
        ("<stop>", "CONTROL", 2, []),
        ("<|im_end|>", "CONTROL", None, []),
        ("<|im_end|>", "NORMAL", None, ["turn_end_not_special"]),
    ],
)
def test_gguf_metadata(tmp_path, end, kind, eot, expected):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_token_list(["a", "</s>", end])
    writer.add_token_types([gguf.TokenType[name] for name in ("NORMAL", "CONTROL", kind)])
    writer.add_eos_token_id(1)
    if eot:
        writer.add_eot_token_id(eot)
    writer.add_chat_template(TEMPLATE.replace("END", end))
    finish(writer)
    result = inspector.check(tmp_path / "model.gguf")
    assert (result.turn_end, codes(result), result.engines) == (
        [end],
        expected,
        {"llama.cpp": "turn_end_not_stop" not in expected},
    )


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "junk.gguf").write_bytes(b"GGUF\3\0\0\0junk")
    for path, cause in ((tmp_path, "Name one file"), (tmp_path / "junk.gguf", "cannot be read as GGUF")):
        with pytest.raises(InspectorError, match=cause):
            inspector.check(path)


def test_ignored_codes_leave_the_findings_the_errors_and_the_summary(tmp_path):
    folder = made(tmp_path, generation={})
    assert inspector.check(folder).summary.endswith("There is 1 more error.")
    assert inspector.check(folder, ignore=["turn_end_not_stop"]).summary == "The model has no stop token."
    result = inspector.check(folder, ignore=["turn_end_not_stop", "no_stop_token"])
    assert (codes(result), result.errors) == (["sources_disagree"], [])
    with pytest.raises(InspectorError, match="Did you mean no_stop_token"):
        inspector.check(folder, ignore=["no_stop_tokens"])


def test_a_check_keeps_its_request_and_the_documented_keys(instruct):
    request = CheckRequest(ModelChoice(INSTRUCT), weights=True, ignore=("turn_end_learned",))
    result = run_check(request, lambda choice, progress: nullcontext(instruct))
    assert (result.request, result.status, codes(result)) == (request, Status.WHOLE, ["pad_equals_eos"])
    assert len(result.turn_end_probabilities) == 4
    assert reopened(result) == result
    assert " ".join(result.document()) == (
        "summary name turn_end candidates engines findings generation_config diff turn_end_probabilities"
    )


def test_weights_that_fail_leave_the_result_for_the_files(tmp_path):
    with pytest.raises(InspectorError) as raised:
        inspector.check(made(tmp_path, pad_token="</s>"), weights=True)
    result = raised.value.partial
    assert (result.status, result.problem, codes(result)) == (Status.FAILED, str(raised.value), ["pad_equals_eos"])
    assert result.summary.startswith("The weights were not checked: ")
    assert reopened(result) == result


def test_cancelling_the_weights_leaves_the_result_for_the_files(instruct):
    def cancel_halfway(activity, share):
        if activity.startswith("Scoring") and share >= 0.5:
            raise KeyboardInterrupt

    request = CheckRequest(ModelChoice(INSTRUCT), weights=True)
    result = run_check(request, lambda choice, progress: nullcontext(instruct), cancel_halfway)
    assert (result.status, result.turn_end_probabilities, codes(result)) == (Status.CANCELLED, None, ["pad_equals_eos"])
    assert result.summary.startswith("The weights were not checked: the check was cancelled. No errors in what")


def test_weights_are_not_loaded_without_a_turn_end(tmp_path):
    result = inspector.check(made(tmp_path, end="\n"), weights=True)
    assert (result.status, codes(result)) == (Status.WHOLE, ["no_turn_end", "not_checked"])
