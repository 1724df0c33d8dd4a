"""Rows, tokenizers and outcomes for the tests of axolotl's and LLaMA-Factory's presets."""

import random
from functools import cache
from importlib.resources import files

from transformers import AutoTokenizer

from inspector.analysis.audit.labelled_example import RowDroppedError, TrainerFailsError
from inspector.analysis.audit.trainer_presets import recipe_of
from inspector.analysis.audit.trainers.preset import preset_named
from inspector.tokenizing.vocabulary import Vocabulary
from tests.helpers import INSTRUCT

# For some of the real templates that TRL ships: the model's EOS, then its other special tokens.
SPECIAL_TOKENS = {
    "qwen2_5": ("<|im_end|>",),
    "qwen3": ("<|im_end|>",),
    "llama3": ("<|end_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"),
    "gemma": ("<eos>", "<start_of_turn>", "<end_of_turn>"),
    "phi3": ("<|endoftext|>", "<|end|>", "<|user|>", "<|assistant|>", "<|system|>"),
    "glm4moe": ("<|endoftext|>", "<|user|>", "<|assistant|>", "<|system|>", "<|observation|>", "[gMASK]", "<sop>"),
}
WORDS = ("Yes", "the", "cat", "sat.", "終", "🙂", "x\ny", "[1]", "qq", "42")


@cache
def vocabulary_of(family="smollm2"):
    """SmolLM2's vocabulary under another family's template. "base" has none."""
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)
    if family == "base":
        tokenizer.chat_template, tokenizer.eos_token = None, "<|endoftext|>"
    elif family != "smollm2":
        eos, *others = SPECIAL_TOKENS[family]
        tokenizer.add_tokens([eos, *others, "<bos>"], special_tokens=True)
        tokenizer.eos_token, tokenizer.bos_token = eos, "<bos>"
        tokenizer.chat_template = (files("trl") / "chat_templates" / f"{family}.jinja").read_text()
    return Vocabulary(tokenizer, family)


def messages(*contents):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(contents)]}


def sharegpt(*contents, roles=("human", "gpt")):
    return {"conversations": [{"from": roles[n % len(roles)], "value": it} for n, it in enumerate(contents)]}


def random_rows(kind, rows=40):
    rng = random.Random(0)

    def text():
        return " ".join(rng.choices(WORDS, k=rng.choice((0, 1, 2, 3, 8, 30))))

    def row():
        system = {"system": "Be brief."} if rng.random() < 0.3 else {}
        if kind == "alpaca":
            history = [[text(), text()] for _ in range(rng.randrange(3))]
            return {"instruction": text(), "input": text(), "output": text(), "history": history} | system
        make = messages if kind == "messages" else sharegpt
        return make(*(text() for _ in range(rng.choice((2, 2, 3, 4, 6))))) | system

    return [row() for _ in range(rows)]


def outcomes(preset, rows, vocabulary, length, **options):
    """For each row the ids that are kept and their labels, or "dropped", or "raises"."""
    kind = preset_named(preset)
    rules = kind(vocabulary, recipe_of(preset, length, **options), kind.recognise(rows[0]))

    def outcome(row):
        try:
            example = rules.label(row)
        except RowDroppedError:
            return "dropped"
        except TrainerFailsError:
            return "raises"
        return [example.ids[position] for position in example.kept], example.labels

    return list(map(outcome, rows))
