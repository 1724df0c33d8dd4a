"""The callback in real trainers: what it logs, and that it changes nothing."""

import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, TrainerCallback

import inspector
from inspector import InspectorError, StopCallback
from tests.helpers import ROOT
from tests.tracking.runs import ANSWERS, SETTINGS, logged, tiny_trainer


class Reporter(TrainerCallback):
    """Like the integrations, it can take nothing until training has begun."""

    def on_train_begin(self, args, state, control, **given):
        self.history = []

    def on_log(self, args, state, control, logs, **given):
        self.history.append(logs | {"step": state.global_step})


def outcome(trainer):
    trainer.train()
    own = [it for it in trainer.state.log_history if "loss" in it]
    weights = {name: weight.tolist() for name, weight in trainer.model.state_dict().items()}
    return own, weights, torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()


def assert_equals_track(trainer, **options):
    tracked = inspector.track(trainer.args.output_dir, ANSWERS, **options).checkpoints
    figures = logged(trainer.state.log_history)
    assert [it.step for it in tracked] == [0, 2, 4]
    for it in tracked:
        assert figures[it.step] == pytest.approx(it.figures, rel=1e-3)


@pytest.mark.parametrize(
    ("lora", "settings"),
    [
        (None, {}),
        ({}, {"gradient_checkpointing": True, "gradient_accumulation_steps": 2}),
        ({}, {"neftune_noise_alpha": 5}),
        (None, {"bf16": True}),
    ],
)
def test_training_is_bit_identical_and_the_figures_equal_tracks(tiny_folder, tmp_path, lora, settings):
    without = outcome(tiny_trainer(tiny_folder, tmp_path / "without", lora, **settings))
    trainer = tiny_trainer(tiny_folder, tmp_path / "with", lora, [StopCallback(ANSWERS, every=1)], **settings)
    assert outcome(trainer) == without and len(without[0]) == 2
    assert list(logged(trainer.state.log_history)) == [0, 1, 2, 3, 4]
    if "bf16" not in settings:
        assert_equals_track(trainer, base=tiny_folder)


@pytest.mark.slow
def test_trl_trains_and_logs_the_same(tiny_folder, tmp_path):
    from datasets import Dataset
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    def trainer_in(folder):
        torch.manual_seed(0)
        return SFTTrainer(
            str(tiny_folder),
            SFTConfig(folder, bf16=False, **SETTINGS),
            train_dataset=Dataset.from_list([{"prompt": q, "completion": f" {a}"} for q, a in ANSWERS]),
            processing_class=AutoTokenizer.from_pretrained(tiny_folder, pad_token="<unk>"),
            peft_config=LoraConfig(lora_dropout=0.3),
        )

    without = outcome(trainer_in(tmp_path / "without"))
    (trainer := trainer_in(tmp_path / "with")).add_callback(StopCallback(ANSWERS, every=1))
    assert outcome(trainer) == without and "mean_token_accuracy" in without[0][0]
    assert_equals_track(trainer)


@pytest.mark.parametrize(
    ("settings", "every", "steps"),
    [
        ({}, None, [0, 2, 4, 5]),
        ({}, 3, [0, 3, 5]),
        ({"logging_strategy": "epoch"}, None, [0, 2, 4, 5]),
        ({"logging_strategy": "no"}, None, [0, 5]),
    ],
)
def test_reporters_before_and_after_it_get_each_entry(tiny_folder, tmp_path, settings, every, steps):
    before, callback, after = Reporter(), StopCallback(ANSWERS, every=every), Reporter()
    trainer = tiny_trainer(tiny_folder, tmp_path, None, [before], max_steps=5, save_strategy="no", **settings)
    trainer.add_callback(callback)
    trainer.add_callback(after)
    trainer.train()
    figures = logged(trainer.state.log_history)
    assert list(figures) == steps and logged(before.history) == logged(after.history) == figures
    assert {it.step: it.figures for it in callback.result.checkpoints} == figures


def test_tensorboard_gets_the_figures(tiny_folder, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    trainer = tiny_trainer(tiny_folder, tmp_path, None, [StopCallback(ANSWERS)], report_to=["tensorboard"])
    trainer.train()
    written = events.EventAccumulator(str(next(tmp_path.rglob("events.out.*")))).Reload()
    expected = {step: it["probability"] for step, it in logged(trainer.state.log_history).items()}
    assert {it.step: it.value for it in written.Scalars("train/eos_probability")} == pytest.approx(expected)


def test_resuming_logs_no_step_twice(tiny_folder, tmp_path):
    tiny_trainer(tiny_folder, tmp_path, None, [StopCallback(ANSWERS)]).train()
    trainer = tiny_trainer(tiny_folder, tmp_path, None, [StopCallback(ANSWERS)])
    trainer.train(str(tmp_path / "checkpoint-2"))
    assert [it["step"] for it in trainer.state.log_history if "eos_probability" in it] == [0, 2, 4]


def test_only_the_main_process_measures(tiny_folder, tmp_path, monkeypatch, forward_passes):
    trainer = tiny_trainer(tiny_folder, tmp_path, None, [StopCallback(ANSWERS)], save_strategy="no")
    monkeypatch.setattr(trainer, "is_world_process_zero", lambda: False)
    trainer.train()
    assert (logged(trainer.state.log_history), forward_passes) == ({}, [])


def test_a_fault_stops_training_only_before_it_starts(tiny_folder, tmp_path):
    with pytest.raises(InspectorError, match="do not fit the context"):
        tiny_trainer(tiny_folder, tmp_path, None, [StopCallback([("ab", "é " * 200)])]).train()

    class Diverges(TrainerCallback):
        def on_step_end(self, args, state, control, model, **given):
            model.lm_head.weight.data.fill_(torch.nan)

    trainer = tiny_trainer(tiny_folder, tmp_path, None, [Diverges(), callback := StopCallback(ANSWERS)])
    with pytest.warns(UserWarning, match="logged nothing at step .*not numbers"):
        trainer.train()
    assert (trainer.state.global_step, callback.result.status) == (4, "failed")


def test_the_package_and_track_import_no_transformers():
    code = "import sys, inspector; inspector.track; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
