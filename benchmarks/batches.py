"""Many rows at once beside `generate()`, both in float32."""

from collections.abc import Iterator
from functools import partial

import torch
from transformers import AutoTokenizer

import inspector
from benchmarks.models import plain_model
from benchmarks.timing import Result, race
from inspector.storage.prompt_files import BUILT_IN
from inspector.tutorial.small_models import INSTRUCT

_LIMIT = 96
_MIXED = [*BUILT_IN, *(f"Answer briefly. {prompt}" for prompt in BUILT_IN)]


def run() -> Iterator[Result]:
    model, plain = inspector.load(INSTRUCT, dtype="float32", device="cpu"), plain_model(INSTRUCT)
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)

    def generate(prompts: list[str], **settings: object) -> None:
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        padding = {"padding": True, "tokenizer_kwargs": {"padding_side": "left"}, "return_tensors": "pt"}
        torch.manual_seed(0)
        plain.generate(
            **tokenizer.apply_chat_template(chats, add_generation_prompt=True, **padding),
            max_new_tokens=_LIMIT,
            **settings,
        )

    for prompt in ("Say hello.", "Who wrote Hamlet?", "Name a fruit and say why you like it."):
        yield race(
            f"64 samples of “{prompt}”",
            partial(model.forecast, prompt, samples=64, temperature=0.8, max_tokens=_LIMIT, seed=0),
            "`num_return_sequences`",
            partial(generate, [prompt], do_sample=True, temperature=0.8, top_k=0, num_return_sequences=64),
            rounds=1,
        )
    ours = partial(inspector.compare, [model], _MIXED, max_tokens=_LIMIT)
    yield race("32 mixed prompts", ours, "one padded batch", partial(generate, _MIXED, do_sample=False), rounds=1)
