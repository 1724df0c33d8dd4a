"""`track` against `Model.score` on each checkpoint, loaded by itself."""

import gc
import json
import shutil
import weakref

import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import AutoTokenizer

import inspector
from inspector import InspectorError
from inspector.backends.local import loading, shared_base
from inspector.cli.main import main
from tests.helpers import reference_model
from tests.tracking.runs import ANSWERS, tiny_trainer


@pytest.fixture(scope="module")
def trained(tiny_folder, tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("lora", "full")}
    for kind, folder in folders.items():
        tiny_trainer(tiny_folder, folder, {} if kind == "lora" else None, max_steps=10, save_steps=4).train()
    return folders


@pytest.fixture
def lora_run(trained, tmp_path):
    return shutil.copytree(trained["lora"], tmp_path / "run")


def alone(folder):
    model = inspector.load(folder, speedups=False)
    ends = [inspector.readiness(model.score(*pair)) for pair in ANSWERS]
    return pytest.approx([end.end_probability for end in ends], rel=1e-3)


def probabilities(checkpoint):
    return list(checkpoint.probabilities.values())


def drop_tokenizers(run):
    for file in run.glob("*/tokenizer*"):
        file.unlink()


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_each_checkpoint_equals_score_in_step_order(trained, tiny_folder, kind):
    result = inspector.track(trained[kind], ANSWERS, base=tiny_folder if kind == "full" else None)
    assert ([it.step for it in result.checkpoints], result.status) == ([0, 4, 8, 10], "whole")
    for it in result.checkpoints:
        assert probabilities(it) == alone(trained[kind] / it.name if it.step else tiny_folder)
    assert result.checkpoints[-1].probability > 1.2 * result.checkpoints[0].probability


def test_one_full_model_is_held_at_a_time(trained, monkeypatch):
    networks, alive, load_weights = [], [], loading.load_weights

    def counting(*given):
        weights = load_weights(*given)
        networks.append(weakref.ref(weights.network))
        alive.append(sum(network() is not None for network in networks))
        return weights

    monkeypatch.setattr(loading, "load_weights", counting)
    gc.disable()
    try:
        inspector.track(trained["full"], ANSWERS)
    finally:
        gc.enable()
    assert alive == [1, 1, 1]


def test_no_adapter_leaves_a_mark_on_the_shared_base(tiny_folder, tmp_path, monkeypatch):
    kinds = [
        {"modules_to_save": ["lm_head", "embed_tokens"]},
        {"resized": True},
        {"resized": True, "modules_to_save": ["lm_head", "embed_tokens"]},
        {"target_modules": ["embed_tokens", "q_proj"]},
        {"trainable_token_indices": [2]},
        {"init_lora_weights": "pissa"},
        {"use_dora": True},
        {},
    ]
    expected = []
    for step, kind in enumerate(kinds, 1):
        network, tokenizer = reference_model(tiny_folder), AutoTokenizer.from_pretrained(tiny_folder)
        if kind.pop("resized", False):
            tokenizer.add_special_tokens({"additional_special_tokens": ["<end>"]})
            network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        adapted = get_peft_model(network, LoraConfig(task_type="CAUSAL_LM", **kind))
        is_saved = len(tokenizer) > reference_model(tiny_folder).config.vocab_size or "target_modules" in kind
        with torch.no_grad():
            for name, weight in adapted.named_parameters():
                if weight.requires_grad or (is_saved and "embed_tokens" in name):
                    weight += torch.randn_like(weight) / 10
        adapted.save_pretrained(tmp_path / f"checkpoint-{step}", save_embedding_layers=is_saved)
        tokenizer.save_pretrained(tmp_path / f"checkpoint-{step}")
        live = inspector.wrap(adapted, tokenizer, speedups=False)
        expected.append([live.score(*pair).steps[-1].eos_probability for pair in ANSWERS])
    loads, load_base = [], shared_base.load_base
    monkeypatch.setattr(shared_base, "load_base", lambda *given: loads.append(1) or load_base(*given))
    result = inspector.track(tmp_path, ANSWERS)
    assert (result.problem, len(result.scored), len(loads)) == (None, len(kinds) + 1, 1)
    for it, as_trained in zip(result.checkpoints[1:], expected, strict=True):
        assert probabilities(it) == pytest.approx(as_trained, rel=1e-3), it.name
    assert expected[2] == alone(tmp_path / "checkpoint-3")


def test_a_base_that_lacks_the_runs_turn_end_is_left_out(tiny_folder, tmp_path):
    network, tokenizer = reference_model(tiny_folder), AutoTokenizer.from_pretrained(tiny_folder)
    tokenizer.add_special_tokens({"eos_token": "<end>"})
    tokenizer.chat_template = "{% for it in messages %}{{ it.content }}<end>{% endfor %}"
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    adapted = get_peft_model(network, LoraConfig(task_type="CAUSAL_LM", modules_to_save=["lm_head", "embed_tokens"]))
    adapted.save_pretrained(tmp_path / "checkpoint-5")
    tokenizer.save_pretrained(tmp_path)
    result = inspector.track(tmp_path, ANSWERS)
    assert ([it.step for it in result.checkpoints], result.status) == ([5], "whole")
    assert "The base model is left out" in result.remarks[0] and "<end>" in result.remarks[0]


def test_a_soft_prompt_is_tracked(tiny_folder, tmp_path):
    settings = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    adapted = get_peft_model(reference_model(tiny_folder), settings)
    adapted.save_pretrained(tmp_path / "checkpoint-1")
    live = inspector.wrap(adapted, AutoTokenizer.from_pretrained(tiny_folder)).score(*ANSWERS[0])
    base, tuned = (it.ends[0].end_probability for it in inspector.track(tmp_path, ANSWERS).checkpoints)
    assert tuned == pytest.approx(live.steps[-1].eos_probability, rel=1e-3) != base


def test_checkpoints_without_a_tokenizer(trained, tiny_folder, lora_run, tmp_path):
    drop_tokenizers(lora_run)
    assert probabilities(inspector.track(lora_run, ANSWERS).scored[-1]) == alone(trained["lora"] / "checkpoint-10")
    drop_tokenizers(full := shutil.copytree(trained["full"], tmp_path / "full"))
    with pytest.raises(InspectorError, match="holds no tokenizer"):
        inspector.track(full, ANSWERS)
    expected = alone(trained["full"] / "checkpoint-10")
    for option in ("base", "tokenizer"):
        assert probabilities(inspector.track(full, ANSWERS, **{option: tiny_folder}).scored[-1]) == expected


def test_a_base_that_has_moved_can_be_named(lora_run, tiny_folder):
    for file in lora_run.glob("*/adapter_config.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"base_model_name_or_path": str(lora_run / "gone")}))
    with pytest.raises(InspectorError, match="is not found, so name it"):
        inspector.track(lora_run, ANSWERS)
    assert len(inspector.track(lora_run, ANSWERS, base=tiny_folder).scored) == 4


def test_the_final_model_is_counted_once(lora_run):
    shutil.copytree(lora_run / "checkpoint-10", lora_run, dirs_exist_ok=True)
    assert "same weights as checkpoint-10" in inspector.track(lora_run, ANSWERS).remarks[0]
    shutil.rmtree(lora_run / "checkpoint-10")
    assert [it.step for it in inspector.track(lora_run, ANSWERS).checkpoints] == [0, 4, 8, 10]
    (lora_run / "trainer_state.json").unlink()
    result = inspector.track(lora_run, ANSWERS)
    assert result.checkpoints[-1].step is None and "the last point is the final model" in result._repr_html_()


@pytest.mark.parametrize("file", ["adapter_model.safetensors", "adapter_config.json", "tokenizer.json"])
def test_a_broken_checkpoint_is_listed_and_the_rest_are_read(lora_run, file):
    (lora_run / "checkpoint-4" / file).write_bytes(b"{half")
    (lora_run / "checkpoint-6").mkdir()
    result = inspector.track(lora_run, ANSWERS)
    assert ([it.step for it in result.scored], result.status) == ([0, 8, 10], "failed")
    assert result.summary.startswith("Partial result: checkpoint-4 and checkpoint-6 could not be read.")


def test_an_interrupt_keeps_the_finished_checkpoints(trained):
    def progress(activity, share):
        if activity.startswith("checkpoint-8: scored 2"):
            raise KeyboardInterrupt

    result = inspector.track(trained["lora"], ANSWERS, progress=progress)
    assert ([it.step for it in result.scored], result.status) == ([0, 4], "cancelled")
    assert result.summary.startswith("Partial result: stopped after 2 of 4 checkpoints.")


def test_an_answer_that_does_not_fit_is_skipped_and_said(trained):
    result = inspector.track(trained["lora"], [*ANSWERS, ("ab", "é " * 200)])
    assert len(result.scored[0].ends) == 4 and "1 answer could not be scored at 4 checkpoints." in result.notes


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    for folder, message in [(tmp_path, "holds no checkpoint-N"), (tmp_path / "none", "Cannot read the folder")]:
        with pytest.raises(InspectorError, match=message):
            inspector.track(folder, ANSWERS)


def test_the_command_prints_json(trained, tmp_path, capsys):
    (file := tmp_path / "held.csv").write_text("question,response\n" + "".join(f"{q},{a}\n" for q, a in ANSWERS))
    with pytest.raises(SystemExit, match="0"):
        main(["track", str(trained["lora"]), "--answers", str(file), "--json"])
    rows = json.loads(capsys.readouterr().out)["checkpoints"]
    expected = inspector.track(trained["lora"], ANSWERS).checkpoints
    assert [(row["step"], row["probability"]) for row in rows] == [(it.step, it.probability) for it in expected]
