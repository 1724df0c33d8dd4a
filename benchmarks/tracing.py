"""One traced run beside `generate(output_logits=True)`: the same model, type, settings and length."""

from collections.abc import Iterator
from pydoc_data.topics import topics

import torch

import inspector
from benchmarks.models import plain_model
from benchmarks.timing import Result, race
from inspector.backends.local.speedups.prefix_cache import BLOCK_TOKENS
from inspector.tutorial.small_models import FLAN, GPT2, INSTRUCT, LARGER

STORY = "Write a story about a lighthouse keeper who finds a map."
GREEDY_PROMPTS = ("Explain how a bicycle's gears work.", "What should I know before adopting a cat?")


def run() -> Iterator[Result]:
    for name in (INSTRUCT, LARGER, GPT2, FLAN):
        yield _one_run(name, "float32", STORY, 96, "sampled", 0.8)
    for number, prompt in enumerate(GREEDY_PROMPTS, 1):
        yield _one_run(INSTRUCT, "float32", prompt, 80, f"greedy prompt {number}", 0)
    yield _one_run(INSTRUCT, "float32", "".join(topics.values())[:4_000], 32, "after a 1,000-token prompt", 0.8)
    yield _one_run(INSTRUCT, "bfloat16", STORY, 96, "sampled", 0.8)
    yield _one_run(GPT2, "float32", "The capital of India is", 256, "looping", 0)


def _one_run(name: str, dtype: str, prompt: str, tokens: int, kind: str, temperature: float) -> Result:
    model, plain = inspector.load(name, dtype=dtype, device="cpu"), plain_model(name, dtype)
    ids = torch.tensor([model.trace(prompt, max_tokens=4, min_tokens=4).prompt.ids])
    sampling = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {"do_sample": False}
    recording = {"output_logits": True, "return_dict_in_generate": True, "attention_mask": torch.ones_like(ids)}
    plain.generate(ids, max_new_tokens=2, **recording)

    def trace() -> None:
        # A long prompt gets another first token each time, so that none of it has been read before.
        ids[0, 0] += ids.shape[1] > BLOCK_TOKENS
        model.trace(ids, max_tokens=tokens, min_tokens=tokens, temperature=temperature, seed=0)

    return race(
        f"Trace {name.split('/')[1]}, {dtype}, {tokens} tokens, {kind}",
        trace,
        "`generate`",
        lambda: plain.generate(ids, max_new_tokens=tokens, min_new_tokens=tokens, **sampling, **recording),
        tokens,
        rounds=5 if name in (GPT2, FLAN) and tokens < 100 else 3,
    )
