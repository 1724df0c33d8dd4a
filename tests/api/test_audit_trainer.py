"""The audit of live trainers, whose datasets and collators are transformers' and TRL's own."""

import copy
import random

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    DataCollatorForLanguageModeling,
    DataCollatorForSeq2Seq,
    DataCollatorWithFlattening,
    Trainer,
    TrainingArguments,
    default_data_collator,
)
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

import inspector
from inspector.common.errors import InspectorError
from tests.helpers import sentencepiece_tokenizer

CHATML = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}{{ '<s>assistant\n' if add_generation_prompt }}"  # noqa: E501
END_UNLEARNED = CHATML.replace(
    "{{ m.content }}",
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}",  # noqa: E501
)
ONLY_LAST_ENDS = CHATML.replace("</s>", "{{ '</s>' if m.role == 'user' or loop.last }}")
TEXTS = ["ab", "cd ef.", "a", "fed cab fed"]
LONG = "fed " * 40


def chat(*contents):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(contents)]}


def tokenizer_with(pad="<unk>", template=CHATML, side="right"):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.pad_token, tokenizer.chat_template, tokenizer.padding_side = pad, template, side
    return tokenizer


def model_of(auto=AutoModelForCausalLM, kind="llama"):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tokens = {"vocab_size": 300, "pad_token_id": 0, "decoder_start_token_id": 0}
    return auto.from_config(AutoConfig.for_model(kind, attention_dropout=0.2, **sizes, **tokens))


@pytest.fixture
def settings(tmp_path):
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True}
    return {"output_dir": str(tmp_path), "use_cpu": True, "bf16": False, "per_device_train_batch_size": 3} | quiet


@pytest.fixture
def plain(settings):
    def make(rows, collator, tokenizer=None, model=None, **changes):
        arguments = TrainingArguments(**settings | changes)
        return Trainer(model or model_of(), arguments, collator, rows, processing_class=tokenizer)

    return make


@pytest.fixture
def sft(settings):
    def make(rows, template=CHATML, **changes):
        data = Dataset.from_list(rows) if isinstance(rows, list) else rows
        arguments = SFTConfig(**settings | {"max_length": 80} | changes)
        return SFTTrainer(model_of(), arguments, train_dataset=data, processing_class=tokenizer_with("</s>", template))

    return make


def encoded(texts, end="</s>", length=None):
    tokenizer = tokenizer_with()
    return [{"input_ids": tokenizer.encode(text + end)[:length]} for text in texts]


def causal(**options):
    return DataCollatorForLanguageModeling(tokenizer_with(**options), mlm=False)


def counts(trainer, **options):
    return {status: rows for status, rows in inspector.audit(trainer, **options).counts.items() if rows}


def codes(trainer):
    return {finding.code for finding in inspector.audit(trainer).findings}


@pytest.mark.parametrize("side", ["right", "left"])
def test_padding_hides_eos_only_if_it_is_eos(plain, side):
    rows = Dataset.from_list([row | {"source": "web"} for row in encoded(TEXTS)])
    assert counts(plain(rows, causal(side=side))) == {"ok": 4}
    result = inspector.audit(plain(rows, causal(pad="</s>", side=side)))
    assert result.counts["masked"] == 4
    assert "padding a token of its own" in result.findings[0].remedy
    assert counts(plain(encoded(TEXTS, end=""), causal(pad="</s>", side=side))) == {"missing": 4}


def test_eos_that_only_padding_supplies_is_missed_by_each_batch_s_longest_row(plain):
    def collate(rows):
        batch = tokenizer_with(pad="</s>").pad(rows, return_tensors="pt")
        return {**batch, "labels": batch["input_ids"]}

    trainer = plain(encoded(["a", "fed", "c", "b", "fed fed", "f"], end=""), collate, tokenizer_with())
    assert counts(trainer) == {"ok": 4, "missing": 2}


def test_a_cut_at_an_unknown_length_is_a_stated_guess(plain):
    trainer = plain(encoded([*TEXTS, LONG, LONG], length=30), causal())
    assert counts(trainer) == {"ok": 4, "truncated": 2}
    assert codes(trainer) == {"eos_truncated", "trainer_unknown"}


def test_blocks_of_one_long_text_are_not_taken_for_cut_rows(plain):
    stream = [token for row in encoded(TEXTS * 9) for token in row["input_ids"]]
    blocks = [dict.fromkeys(("input_ids", "labels"), stream[n : n + 20]) for n in range(0, len(stream) - 20, 20)]
    result = inspector.audit(plain(blocks, default_data_collator, tokenizer_with()))
    assert result.counts["ok"] == len(blocks)
    assert [finding.code for finding in result.findings] == ["trainer_unknown"]


def test_a_flattened_batch_is_split_into_its_rows(plain):
    rows = encoded(TEXTS) + encoded(["b"], end="")
    result = inspector.audit(plain(rows, DataCollatorWithFlattening(), tokenizer_with()))
    assert (result.counts["ok"], result.places["missing"]) == (4, [(4, "example 5")])


def test_an_encoder_decoder_is_judged_by_its_targets(plain):
    model, tokenizer = model_of(AutoModelForSeq2SeqLM, "t5"), tokenizer_with()
    targets = encoded(TEXTS) + encoded(["b"], end="")
    rows = [{"input_ids": [5, 6], "labels": target["input_ids"]} for target in targets]
    trainer = plain(rows, DataCollatorForSeq2Seq(tokenizer, model), tokenizer, model)
    assert counts(trainer) == {"ok": 4, "missing": 1}
    assert "trainer_unknown" in codes(trainer)


@pytest.mark.parametrize(
    "options",
    [{}, {"pad_to_multiple_of": 64}, {"packing": True}, {"packing": True, "pad_to_multiple_of": 64}],
    ids=str,
)
def test_trl_cuts_the_long_rows_and_no_others(sft, options):
    rows = [chat("a", text) for text in TEXTS] + [chat("a", LONG), chat("a", "b", LONG, "c"), chat(LONG, "b")]
    trainer = sft(rows, **options)
    assert counts(trainer) == {"ok": 4, "truncated": 3}
    assert codes(trainer) == {"eos_truncated"}


@pytest.mark.parametrize(
    "options",
    [
        {"packing": True, "packing_strategy": "wrapped"},
        {"packing": True, "packing_strategy": "bfd_split"},
        {"truncation_mode": "keep_end"},
        {"padding_free": True, "max_length": None},
    ],
    ids=str,
)
def test_trl_settings_that_keep_every_end(sft, options):
    rng = random.Random(0)
    rows = [chat("fed " * rng.randrange(1, 20), "cab " * rng.randrange(1, 40)) for _ in range(60)]
    assert set(counts(sft(rows, **options))) == {"ok"}
    assert "missing" in counts(sft(rows, CHATML.replace("</s>", ""), **options))


def test_every_reply_s_end_is_judged(sft):
    rows = [chat("a", "b", "c", "d"), chat("a", "b")]
    assert counts(sft(rows)) == {"ok": 2}
    assert counts(sft(rows, END_UNLEARNED, assistant_only_loss=True)) == {"masked": 2}
    result = inspector.audit(sft(rows, ONLY_LAST_ENDS))
    assert (result.counts["ok"], result.tallies["earlier missing"]) == (1, 1)


def test_a_stream_is_read_up_to_a_stated_limit(sft):
    stream = Dataset.from_list([{"prompt": "a", "completion": text} for text in TEXTS * 3]).to_iterable_dataset()
    trainer = sft(stream, max_steps=1)
    assert "only the first 5 sequences" in inspector.audit(trainer, max_rows=5).summary
    assert "only the first" not in inspector.audit(trainer, max_rows=12).summary
    assert counts(trainer) == {"ok": 12}


def test_dpo_is_read_on_its_chosen_answers(settings):
    pairs = [("b", LONG), ("c", LONG), (LONG, "d")]
    rows = Dataset.from_list([{"prompt": "a ", "chosen": chosen, "rejected": rejected} for chosen, rejected in pairs])
    arguments = DPOConfig(**settings, max_length=40)
    trainer = DPOTrainer(model_of(), model_of(), arguments, train_dataset=rows, processing_class=tokenizer_with())
    assert counts(trainer) == {"ok": 2, "truncated": 1}
    assert "chosen" in inspector.audit(trainer).summary


class NoisyCollator:
    """Draws on every generator, its own too, and changes the rows that it is given."""

    def __init__(self):
        self.rng, self.collate = random.Random(0), causal()

    def __call__(self, rows):
        for row in rows:
            draws = self.rng.randrange(9) + random.randrange(9) + np.random.randint(9) + int(torch.randint(9, ()))
            row["input_ids"].insert(1, 100 + draws)
        return self.collate(rows)


@pytest.mark.parametrize("kind", ["list", "stream", "trl"])
def test_training_is_the_same_after_an_audit(plain, sft, kind):
    def weights(audited):
        rows = encoded(TEXTS * 3)
        if kind == "stream":
            rows = Dataset.from_list(rows).to_iterable_dataset().shuffle(seed=1)
        if kind == "trl":
            trainer = sft([chat("a", text) for text in TEXTS * 3], max_steps=3)
        else:
            trainer = plain(rows, NoisyCollator(), tokenizer_with(), max_steps=3)
        if audited:
            before = random.getstate(), np.random.get_state()[1:3], torch.get_rng_state(), copy.copy(vars(trainer))
            inspector.audit(trainer)
            assert random.getstate() == before[0]
            np.testing.assert_equal(np.random.get_state()[1:3], before[1])
            assert torch.equal(torch.get_rng_state(), before[2])
            assert vars(trainer) == before[3]
            assert not trainer.accelerator._dataloaders
        trainer.train()
        return torch.cat([it.flatten() for it in trainer.model.parameters()])

    assert torch.equal(weights(audited=True), weights(audited=False))


class OneShot(torch.utils.data.IterableDataset):
    def __init__(self):
        self.rows = (row for row in encoded(TEXTS))

    def __iter__(self):
        return self.rows


def test_what_cannot_be_audited_is_refused_in_a_sentence(plain):
    rows, tokenizer = encoded(TEXTS), tokenizer_with()
    refusals = {
        "no train_dataset": plain(None, causal()),
        "no rows": plain([], causal()),
        "no tokenizer": plain(rows, default_data_collator),
        "no labels": plain(rows, None, tokenizer),
        "training would fail": plain(rows, default_data_collator, tokenizer),
        "writes no text": plain(rows, causal(), model=model_of(AutoModelForSequenceClassification)),
        "use up its rows": plain(OneShot(), causal(), max_steps=1),
    }
    for message, trainer in refusals.items():
        with pytest.raises(InspectorError, match=message):
            inspector.audit(trainer)


def test_the_result_opens_again(plain, tmp_path):
    result = inspector.audit(plain(encoded([*TEXTS, LONG], length=30), causal()))
    result.save(tmp_path / "audit.json")
    assert inspector.open_result(tmp_path / "audit.json").findings == result.findings
