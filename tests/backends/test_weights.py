"""The weights that run are the ones that were asked for, and stay so."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.quantizers import quantizer_finegrained_fp8

import inspector
from inspector import InspectorError
from inspector.backends.local import checkpoint
from inspector.backends.local.loading import plan_loading
from inspector.backends.local.memory import BUDGET_VARIABLE
from inspector.backends.local.model_pool import Pool
from inspector.common.progress import silent
from inspector.storage.model_files import locate
from inspector.trace.model_choice import ModelChoice
from tests.backends.tiny_architectures import save_tiny
from tests.helpers import ROOT, generated_ids, ids_of, reference_model, save_tiny_model

RUN = {"max_tokens": 12, "stop_tokens": []}


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


@pytest.fixture
def adapter(folder, tmp_path):
    save_adapter(reference_model(folder), tmp_path / "adapter")
    return tmp_path / "adapter"


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen")
    save_tiny("Qwen3_5ForConditionalGeneration", folder)
    return folder


def save_adapter(base, folder, **settings):
    torch.manual_seed(1)
    settings = {"target_modules": ["q_proj", "down_proj"], "init_lora_weights": False, "lora_alpha": 32} | settings
    adapted = peft.get_peft_model(base, peft.LoraConfig(**settings))
    for name, weight in adapted.named_parameters():
        if "modules_to_save" in name:
            weight.data += 0.2 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return adapted.eval()


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(path, edit):
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    edit(weights)
    save_file(weights, path, metadata={"format": "pt"})


def change_eos_row(folder):
    edit_weights(folder / "model.safetensors", lambda weights: weights["lm_head.weight"][2].add_(1))


def check_generates_as(folder, reference):
    trace = inspector.load(folder).trace("ab cd", **RUN)
    assert ids_of(trace) == generated_ids(reference, trace.prompt.ids, 12, eos_token_id=None)
    return ids_of(trace)


@pytest.mark.parametrize("trained_through", [AutoModelForCausalLM, AutoModelForImageTextToText])
def test_an_adapter_applies_whichever_class_it_was_trained_through(qwen, tmp_path, trained_through):
    adapted = save_adapter(trained_through.from_pretrained(qwen), tmp_path, task_type="CAUSAL_LM")
    assert check_generates_as(tmp_path, adapted) != ids_of(inspector.load(qwen).trace("ab cd", **RUN))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["lm_head"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
        {"modules_to_save": ["embed_tokens"]},
        {"trainable_token_indices": [2, 5]},
        {"use_dora": True},
    ],
    ids=str,
)
def test_an_adapter_on_tied_embeddings_generates_what_peft_does(tmp_path, settings):
    base = save_tiny_model(tmp_path / "base", tie_word_embeddings=True)
    check_generates_as(tmp_path, save_adapter(reference_model(base), tmp_path, **settings))


@pytest.mark.parametrize(
    "damage",
    [
        lambda weights: weights.update(
            {"base_model.model.model.layers.7.mlp.up_proj.lora_A.weight": torch.ones(8, 64)}
        ),
        lambda weights: weights.popitem(),
    ],
    ids=["a weight with no layer", "a layer with no weight"],
)
@pytest.mark.parametrize("beside_its_base", [False, True])
def test_an_adapter_weight_that_does_not_land_is_an_error(folder, adapter, damage, beside_its_base):
    if beside_its_base:
        shutil.copytree(folder, adapter, dirs_exist_ok=True)
    check_generates_as(adapter, peft.PeftModel.from_pretrained(reference_model(folder), adapter))
    edit_weights(adapter / "adapter_model.safetensors", damage)
    with pytest.raises(InspectorError, match="does not fit its base model"):
        inspector.load(adapter)


def test_a_change_that_sampling_misses_stops_a_trace_from_going_on(tmp_path):
    folder = save_tiny_model(tmp_path, vocab_size=20_000)
    trace, sampled = inspector.load(folder).trace("ab", **RUN), locate(folder).sampled_hash()
    change_eos_row(folder)
    assert locate(folder).sampled_hash() == sampled
    with pytest.raises(InspectorError, match="have changed since this trace"):
        inspector.load(folder).extend(trace, max_tokens=14)


def test_a_trace_with_only_the_sampled_fingerprint_goes_on_with_the_same_weights(folder):
    (folder / "pytorch_model.bin").write_bytes(b"not loaded, but sampled")
    trace = inspector.load(folder).trace("ab", **RUN)
    stored = replace(trace, model=replace(trace.model, fingerprint=locate(folder).sampled_hash()))
    assert len(inspector.load(folder).extend(stored, max_tokens=14).steps) == 14
    edit_weights(folder / "model.safetensors", lambda weights: weights["lm_head.weight"].add_(1))
    with pytest.raises(InspectorError, match="have changed since this trace"):
        inspector.load(folder).extend(stored, max_tokens=14)


@pytest.mark.parametrize("on_hub", ["adapter", "model", None])
def test_either_half_of_an_adapted_model_may_change(folder, adapter, monkeypatch, on_hub):
    def with_commit(find):
        def found(*arguments):
            files = find(*arguments)
            return replace(files, commit="a" * 40) if files.folder.name == on_hub else files

        return found

    monkeypatch.setattr(checkpoint, "locate", with_commit(checkpoint.locate))
    monkeypatch.setattr(checkpoint, "base_of", with_commit(checkpoint.base_of))
    pool, choice = Pool(), ModelChoice(str(adapter))
    with pool.use(choice, silent) as before:
        trace = inspector.Model(before).trace("ab", **RUN)
    assert len(inspector.load(adapter).extend(trace, max_tokens=14).steps) == 14
    if on_hub == "model":
        edit_json(adapter / "adapter_config.json", lora_alpha=1)
    else:
        change_eos_row(folder)
    assert pool.choice_of(trace.model) is None
    with pool.use(choice, silent) as after, pytest.raises(InspectorError, match="have changed since this trace"):
        inspector.Model(after).extend(trace, max_tokens=14)


def test_weights_that_are_saved_over_during_loading_are_refused(folder):
    def progress(activity, share):
        if activity.startswith("Loading"):
            change_eos_row(folder)

    with pytest.raises(InspectorError, match="changed while it was loading"):
        inspector.load(folder, progress=progress)


OVERWRITE = """
import sys, pathlib, inspector
for folder in map(pathlib.Path, sys.argv[1:]):
    models = [inspector.load(folder, device="cpu", speedups=speedups) for speedups in (False, True)]
    steps = lambda: [model.trace("ab", max_tokens=4).steps for model in models]
    before = steps()
    for file in (*folder.glob("*.safetensors"), *folder.glob("*.bin")):
        with file.open("r+b") as opened:
            opened.write(bytes(file.stat().st_size))
        assert steps() == before
        file.write_bytes(b"")
        assert steps() == before
"""


def test_a_loaded_model_outlives_its_files(folder, tmp_path):
    """In a process of its own, because reading a truncated memory map kills it."""
    without_weights = shutil.ignore_patterns("*.safetensors")
    pickled, sharded = (shutil.copytree(folder, tmp_path / name, ignore=without_weights) for name in "ab")
    torch.save(reference_model(folder).state_dict(), pickled / "pytorch_model.bin")
    reference_model(folder).save_pretrained(sharded, max_shard_size="200KB")
    subprocess.run([sys.executable, "-c", OVERWRITE, folder, pickled, sharded], cwd=ROOT, check=True)


@pytest.fixture
def quantised(folder, monkeypatch):
    """Its weights file is far smaller than its parameters would be in 16 bits, and only it fits the budget."""
    settings = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    edit_json(folder / "config.json", num_hidden_layers=40, dtype="bfloat16", quantization_config=settings)
    monkeypatch.setenv(BUDGET_VARIABLE, "0.001")
    return folder


def test_a_quantised_checkpoint_is_sized_by_its_files(quantised, monkeypatch):
    # As on a GPU that has FP8.
    monkeypatch.setattr(quantizer_finegrained_fp8.FineGrainedFP8HfQuantizer, "validate_environment", lambda *_, **k: 0)
    placement = plan_loading(ModelChoice(str(quantised), device="cpu"), silent).placement
    assert (placement.size, placement.dtype) == ((quantised / "model.safetensors").stat().st_size, "bfloat16")


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may keep FP8")
def test_a_checkpoint_that_transformers_dequantises_is_sized_in_full(quantised):
    with pytest.raises(InspectorError, match="will not fit in memory"):
        inspector.load(quantised, device="cpu")


def test_a_quantisation_whose_library_is_missing_is_explained(quantised):
    edit_json(quantised / "config.json", quantization_config={"quant_method": "aqlm"})
    with pytest.raises(InspectorError, match=r"is quantised.*aqlm"):
        inspector.load(quantised)


def test_a_swapped_tokenizer_needs_no_room_for_a_second_copy(tiny, tiny_folder, folder, monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, str(tiny.backend.placement.size * 1.2 / 1e9))
    pool, own = Pool(), ModelChoice(str(tiny_folder))
    with pool.use(replace(own, tokenizer=str(folder)), silent) as swapped, pool.use(own, silent) as plain:
        assert (plain.network, plain.info.fingerprint) == (swapped.network, swapped.info.fingerprint)
