"""Tiny training runs, written by transformers' own Trainer."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

ANSWERS = [("ab", "cd"), ("cd ab", "ab ab."), ("a b", "abcd e"), ("ef", "f. a")]
SETTINGS = {
    "max_steps": 4,
    "per_device_train_batch_size": 2,
    "learning_rate": 1e-2,
    "save_steps": 2,
    "logging_steps": 2,
    "report_to": [],
    "use_cpu": True,
    "disable_tqdm": True,
}


def tiny_trainer(base, folder, lora=None, callbacks=(), **settings):
    """With dropout on, so that a change to the random state would change the weights."""
    tokenizer = AutoTokenizer.from_pretrained(base, pad_token="<unk>")
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(base, attention_dropout=0.3)
    if lora is not None:
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.3, **lora))

    def collate(pairs):
        batch = tokenizer([f"{prompt} {answer}</s>" for prompt, answer in pairs], padding=True, return_tensors="pt")
        return {**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}

    arguments = TrainingArguments(folder, remove_unused_columns=False, **SETTINGS | settings)
    return Trainer(model, arguments, collate, ANSWERS, processing_class=tokenizer, callbacks=list(callbacks))


def logged(history):
    """The callback's figures by step, under the names that `track` gives them."""
    return {
        entry["step"]: {name.removeprefix("eos_"): value for name, value in entry.items() if name.startswith("eos_")}
        for entry in history
        if "eos_probability" in entry
    }
