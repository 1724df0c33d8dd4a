"""Long prompts that are read more than once: behind a set of questions, and again after a small change."""

from collections.abc import Iterator
from itertools import count
from pydoc_data.topics import topics

from transformers import AutoTokenizer

import inspector
from benchmarks.models import plain_model
from benchmarks.timing import Result, race
from inspector.storage.prompt_files import BUILT_IN
from inspector.tutorial.small_models import INSTRUCT

_SYSTEM_TOKENS, _LIMIT = 600, 64


def run() -> Iterator[Result]:
    model, plain = inspector.load(INSTRUCT, dtype="float32", device="cpu"), plain_model(INSTRUCT)
    tokenizer, editions = AutoTokenizer.from_pretrained(INSTRUCT), count()
    manual = tokenizer.decode(tokenizer.encode(topics["exceptions"] + topics["import"])[:_SYSTEM_TOKENS])

    def chat(question: str, edition: int) -> list[dict[str, str]]:
        """Each edition starts differently, so that nothing of it has been read before."""
        return [{"role": "system", "content": f"{edition}. {manual}"}, {"role": "user", "content": question}]

    def questions() -> list[list[dict[str, str]]]:
        edition = next(editions)
        return [chat(question, edition) for question in BUILT_IN]

    def padded_batch() -> None:
        padding = {"padding": True, "tokenizer_kwargs": {"padding_side": "left"}, "return_tensors": "pt"}
        inputs = tokenizer.apply_chat_template(questions(), add_generation_prompt=True, **padding)
        plain.generate(**inputs, max_new_tokens=_LIMIT, do_sample=False)

    yield race(
        f"16 prompts behind a {_SYSTEM_TOKENS}-token system prompt",
        lambda: inspector.compare([model], questions(), max_tokens=_LIMIT),
        "one padded batch",
        padded_batch,
        rounds=1,
    )
    model.trace(chat("Why?", known := next(editions)), max_tokens=1)
    for work, again in {
        "with other sampling": lambda: model.trace(chat("Why?", known), max_tokens=1, temperature=0.7),
        "with its last message edited": lambda: model.trace(chat(f"Why {next(editions)}?", known), max_tokens=1),
    }.items():
        yield race(
            f"First token of that prompt again, {work}",
            again,
            "reading it anew",
            lambda: model.trace(chat("Why?", next(editions)), max_tokens=1),
            rounds=5,
        )
