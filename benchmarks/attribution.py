"""Leaving out each of a prompt's 20 sentences, beside plain forward passes over the same prompts in float32."""

from collections.abc import Iterator

import torch
from transformers import AutoTokenizer

import inspector
from benchmarks.models import plain_model
from benchmarks.timing import Result, race
from inspector.tutorial.small_models import INSTRUCT

_SENTENCES = [
    *(
        f"On day {day} the crew sailed past the north islands, mended the torn nets and counted the fish on deck."
        for day in range(1, 20)
    ),
    "Say in one sentence what the crew did.",
]


def run() -> Iterator[Result]:
    model, plain = inspector.load(INSTRUCT, dtype="float32", device="cpu"), plain_model(INSTRUCT)
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)
    trace = model.trace(" ".join(_SENTENCES), max_tokens=32)
    output = [step.token_id for step in trace.steps]

    @torch.inference_mode()
    def one_by_one() -> None:
        for left_out in (None, *_SENTENCES):
            chat = [{"role": "user", "content": " ".join(it for it in _SENTENCES if it != left_out)}]
            ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
            logits = plain(torch.tensor([ids + output[:-1]]), logits_to_keep=len(output), use_cache=False).logits
            logits.softmax(dim=-1)[0, :, list(trace.stop_ids)].sum(dim=-1)

    work = f"Why here? {len(_SENTENCES)} parts, {len(trace.prompt.tokens)} + {len(output)} tokens"
    yield race(work, lambda: model.attribute(trace), "plain passes, one by one", one_by_one, rounds=1)
