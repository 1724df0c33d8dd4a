import json
import shutil
import weakref
from contextlib import nullcontext
from dataclasses import replace

import peft
import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.backends.local import memory
from inspector.backends.local.memory import BUDGET_VARIABLE
from inspector.backends.local.model_pool import Pool
from inspector.common.progress import silent
from inspector.trace.model_choice import ModelChoice
from tests.helpers import generated_ids, ids_of, reference_model, sentencepiece_tokenizer


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_bert_is_refused_before_its_weights_are_fetched():
    activities = []
    with pytest.raises(InspectorError, match="BertForMaskedLM, which cannot generate"):
        inspector.load("google-bert/bert-base-uncased", progress=lambda activity, share: activities.append(activity))
    assert not any("Loading" in activity for activity in activities)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda it: edit_config(it, hidden_size=65536, num_hidden_layers=200), "will not fit in memory"),
        (lambda it: edit_config(it, num_hidden_layers=3), "lacks 9 weights"),
        (lambda it: edit_config(it, model_type="nope"), "config.json .* cannot be used"),
        (lambda it: (it / "config.json").write_text("{\n,"), "not valid JSON.*line 2"),
        (lambda it: (it / "config.json").unlink(), "no config.json"),
        (lambda it: (it / "model.safetensors").write_bytes(b"junk"), "weights .* cannot be loaded"),
        (lambda it: (it / "model.safetensors").unlink(), "weights .* cannot be loaded"),
        (lambda it: [file.unlink() for file in it.glob("tokenizer*")], "tokenizer"),
    ],
)
def test_unusable_folders_are_explained(folder, damage, cause):
    damage(folder)
    with pytest.raises(InspectorError, match=cause):
        inspector.load(folder)


@pytest.mark.parametrize(
    ("options", "cause"), [({"dtype": "int3"}, "dtype must be"), ({"device": "cuda:99"}, "device")]
)
def test_bad_placements_are_explained(tiny_folder, options, cause):
    with pytest.raises(InspectorError, match=cause):
        inspector.load(tiny_folder, **options)


def test_repository_code_never_runs(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoConfig": "custom.C", "AutoModelForCausalLM": "custom.M"})
    edit_config(folder, attn_implementation="someone/kernel")
    assert inspector.load(folder).backend.network.config._attn_implementation == "sdpa"
    edit_config(folder, model_type="custom")
    with pytest.raises(InspectorError, match="never runs"):
        inspector.load(folder)
    assert not (folder / "ran").exists()


def test_a_trace_does_not_go_on_with_weights_that_were_saved_over(folder):
    trace, trained = inspector.load(folder).trace("ab", max_tokens=3, stop_tokens=[]), reference_model(folder)
    assert len(inspector.load(folder).extend(trace, max_tokens=5).steps) == 5
    trained.model.layers[1].self_attn.v_proj.weight.data += 1e-3
    trained.save_pretrained(folder)
    model = inspector.load(folder)
    for go_on in (lambda: model.extend(trace, max_tokens=5), lambda: model.branch(trace, 1, 7)):
        with pytest.raises(InspectorError, match="have changed since this trace"):
            go_on()
    unmarked = replace(trace, model=replace(trace.model, fingerprint=None))
    assert len(model.extend(unmarked, max_tokens=5).steps) == 5


@pytest.mark.parametrize(("limit", "fits"), [("max", True), ("9223372036854771712", True), ("300000", False)])
def test_a_containers_memory_limit_counts(tiny_folder, tmp_path, monkeypatch, limit, fits):
    (tmp_path / "limit").write_text(limit + "\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", (tmp_path / "absent", tmp_path / "limit"))
    assert (memory.free_memory(torch.device("cpu")) > 0) == fits
    with nullcontext() if fits else pytest.raises(InspectorError, match="will not fit in memory"):
        inspector.load(tiny_folder, device="cpu")


def test_no_layer_is_swapped_for_code_from_the_hub(tiny):
    assert tiny.backend.network.use_kernels is False


def test_the_checkpoints_type_is_used_when_float32_is_not_comfortable(folder, tiny, monkeypatch):
    edit_config(folder, dtype="bfloat16")
    assert inspector.load(folder).info.dtype == "float32"
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 1.5 / 1e9))
    assert inspector.load(folder).trace("a", max_tokens=2).model.dtype == "bfloat16"


@pytest.mark.parametrize("adds_token", [False, True])
def test_an_adapter_generates_what_peft_does(tiny, tiny_folder, tmp_path, adds_token):
    base, tokenizer = reference_model(tiny_folder), sentencepiece_tokenizer()
    if adds_token:
        tokenizer.add_special_tokens({"eos_token": "<|im_end|>"})
        base.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=8)
        tokenizer.save_pretrained(tmp_path)
    adapted = peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False))
    adapted.save_pretrained(tmp_path, save_embedding_layers=adds_token)
    trace = inspector.load(tmp_path).trace("ab", max_tokens=20)
    assert ids_of(trace) == generated_ids(adapted.eval(), trace.prompt.ids, 20)
    assert ids_of(trace) != ids_of(tiny.trace("ab", max_tokens=20))
    assert trace.model.stop_ids("tokenizer") == (tokenizer.eos_token_id,)


def test_the_pool_shares_one_copy_and_keeps_to_its_budget(tiny, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 2.5 / 1e9))
    a, b, c = (ModelChoice(str(shutil.copytree(tiny_folder, tmp_path / name))) for name in "abc")
    pool = Pool()
    with pool.use(a, silent) as first, pool.use(a, silent) as again, pool.use(b, silent) as second:
        assert first is again
        with pytest.raises(InspectorError, match="beside the models that are running"), pool.use(c, silent):
            pass
    with pool.use(c, silent):
        assert (pool.choice_of(first.info), pool.choice_of(second.info)) == (None, b)


def test_the_pool_loads_a_folder_again_after_it_changes(folder):
    pool, choice = Pool(), ModelChoice(str(folder))
    with pool.use(choice, silent) as before:
        (folder / "generation_config.json").write_text('{"eos_token_id": 7}')
    with pool.use(choice, silent) as after:
        assert (before.info.stop_ids("default"), after.info.stop_ids("default")) == ((2,), (7,))


def test_ten_models_in_turn_leave_only_those_that_fit(tiny, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 2.5 / 1e9))
    pool, networks = Pool(), []
    for number in range(10):
        with pool.use(ModelChoice(str(shutil.copytree(tiny_folder, tmp_path / str(number)))), silent) as backend:
            inspector.Model(backend).trace("ab", max_tokens=3)
            networks.append(weakref.ref(backend.network))
    assert [network() is not None for network in networks] == [False] * 8 + [True] * 2


def test_the_pool_shares_one_copy_between_choices_that_come_to_the_same_weights(tiny, tiny_folder, folder, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 2.5 / 1e9))
    pool, choice = Pool(), ModelChoice(str(tiny_folder))
    with pool.use(choice, silent) as first:
        with pool.use(replace(choice, dtype="float32", device=first.info.device), silent) as spelled_out:
            assert spelled_out is first
        with pool.use(replace(choice, tokenizer=str(folder)), silent) as swapped:
            assert (swapped.network, swapped.info.tokenizer) == (first.network, str(folder))
        for other in (replace(choice, dtype="bfloat16"), replace(choice, speedups=False)):
            with pool.use(other, silent) as apart:
                assert apart.network is not first.network
                assert pool.choice_of(apart.info) == other
        assert pool.choice_of(first.info) == choice


def test_the_pool_shares_one_copy_between_a_branch_name_and_its_commit():
    pool = Pool()
    with (
        pool.use(ModelChoice("distilbert/distilgpt2"), silent) as first,
        pool.use(first.info.choice, silent) as pinned,
    ):
        assert first.info.choice.revision
        assert pinned is first
        assert pool.choice_of(replace(first.info, speedups=())) == ModelChoice("distilbert/distilgpt2")


def test_a_copy_in_use_under_any_of_its_choices_is_not_evicted(tiny, tiny_folder, folder, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 1.5 / 1e9))
    pool, choice = Pool(), ModelChoice(str(tiny_folder))
    with pool.use(choice, silent):
        pass
    with (
        pool.use(replace(choice, dtype="float32"), silent),
        pytest.raises(InspectorError, match="beside the models that are running"),
        pool.use(ModelChoice(str(folder)), silent),
    ):
        pass
