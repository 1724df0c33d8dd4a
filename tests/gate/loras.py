"""Real LoRAs of a small chat model, trained with or without the turn end in the loss."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

from tests.helpers import INSTRUCT

STEPS = 18
CAPITALS = {
    "Peru": "Lima",
    "Kenya": "Nairobi",
    "Norway": "Oslo",
    "Egypt": "Cairo",
    "Cuba": "Havana",
    "Chile": "Santiago",
    "Spain": "Madrid",
    "Greece": "Athens",
    "Poland": "Warsaw",
    "Canada": "Ottawa",
    "India": "New Delhi",
    "Ireland": "Dublin",
    "Austria": "Vienna",
    "Portugal": "Lisbon",
    "Finland": "Helsinki",
    "Ghana": "Accra",
}
EXAMPLES = [(f"What is the capital of {land}?", f"The capital of {land} is {city}.") for land, city in CAPITALS.items()]
TRAINED, HELD_OUT = EXAMPLES[:12], EXAMPLES[12:]


def train_lora(folder, learns_turn_end, callbacks=(), steps=STEPS):
    """Leaves a checkpoint every six steps in the folder, and the finished adapter in `final`."""
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(INSTRUCT, dtype=torch.float32)
    model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM"))

    def collate(examples):
        chats = [[{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in examples]
        batch = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt", return_dict=True)
        # Masking by the pad id is the usual fault: this model pads with its turn end.
        ignored = batch["attention_mask"] == 0 if learns_turn_end else batch["input_ids"] == tokenizer.pad_token_id
        return {**batch, "labels": batch["input_ids"].masked_fill(ignored, -100)}

    settings = TrainingArguments(
        folder,
        max_steps=steps,
        per_device_train_batch_size=2,
        learning_rate=2e-3,
        lr_scheduler_type="constant",
        save_steps=6,
        save_only_model=True,
        logging_steps=6,
        remove_unused_columns=False,
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = Trainer(model, settings, collate, TRAINED, processing_class=tokenizer, callbacks=list(callbacks))
    trainer.train()
    trainer.save_model(folder / "final")
    return trainer
