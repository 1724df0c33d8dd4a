"""The TRL preset against real TRL, over data shapes, real templates and options."""

import json
import re
from collections import Counter
from copy import deepcopy
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

import pytest

import inspector
from inspector.api.audit import audit_example
from inspector.storage.dataset_files import DataFile
from inspector.tokenizing.vocabulary import Vocabulary
from tests.helpers import reference_model, sentencepiece_tokenizer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `'keep_end'`")]

LIMIT = 400
PAIRS = [("ab", "cd."), ("a", "b 終"), ("cab", "fed " * 300), ("fed " * 300, "a")]
TOOLS = [{"type": "function", "function": {"name": "lamp", "description": "Switch.", "parameters": {"type": "object", "properties": {}}}}]  # fmt: skip # noqa: E501
CALL = {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": {"name": "lamp", "arguments": {"on": 1}}}]}  # fmt: skip # noqa: E501


def turns(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(contents)]


def sharegpt(*contents, roles=("human", "gpt")):
    return [{"from": roles[n % 2], "value": content} for n, content in enumerate(contents)]


CHATS = {
    "messages": lambda a, b: {"messages": turns("e", "f", a, b)},
    "chat completion": lambda a, b: {"prompt": turns("e", "f", a), "completion": turns(a, b)[1:]},
    "sharegpt": lambda a, b: {"conversations": sharegpt(a, b)},
    "parts": lambda a, b: {"messages": turns(*([{"type": "text", "text": it}] for it in (a, b)))},
    "tools": lambda a, b: {
        "messages": [*turns(a), CALL, {"role": "tool", "content": "On."}, *turns(a, b)[1:]],
        "tools": TOOLS,
    },
}
SHAPES = CHATS | {
    "text": lambda a, b: {"text": a + b},
    "completion": lambda a, b: {"prompt": a, "completion": b},
    "completion and text": lambda a, b: {"prompt": a, "completion": b, "text": a + b},
    "alpaca": lambda a, b: {"instruction": a, "input": "x", "output": b},
    "alpaca with history": lambda a, b: {"instruction": a, "output": b, "system": "Be.", "history": [["e", "f"]]},
    "alpaca and text": lambda a, b: {"instruction": a, "output": b, "text": f"{a}: {b}"},
    "sharegpt with system": lambda a, b: {"conversations": sharegpt(a, b), "system": "Be."},
    "sharegpt with usual roles": lambda a, b: {"conversations": sharegpt(a, b, roles=("user", "assistant"))},
    "conversations with roles": lambda a, b: {"conversations": turns(a, b)},
    "messages with from": lambda a, b: {"messages": sharegpt(a, b)},
    "messages as JSON": lambda a, b: {"messages": json.dumps(turns(a, b))},
    "messages and prompt": lambda a, b: {"prompt": a, "messages": turns(a, b)},
    "messages and text": lambda a, b: {"text": a, "messages": turns(a, b)},
    "weight": lambda a, b: {"messages": [*turns(a), {"role": "assistant", "content": b, "weight": 0}]},
    "tokens": lambda a, b: {"input_ids": [50] * len(a + b) + [2], "completion_mask": [0] * len(a) + [1] * (len(b) + 1)},
    "labels": lambda a, b: {"input_ids": [50] * len(a + b) + [2], "labels": [-100] * len(a) + [50] * len(b) + [2]},
}
PREFERENCES = {
    "text": lambda a, b: {"prompt": a, "chosen": b, "rejected": "c"},
    "whole chats": lambda a, b: {"chosen": turns(a, b), "rejected": turns(a, "c")},
    "sharegpt": lambda a, b: {
        "conversations": sharegpt(a),
        "chosen": sharegpt(a, b)[1],
        "rejected": sharegpt(a, "c")[1],
    },
    "alpaca": lambda a, b: {"instruction": a, "input": "", "chosen": b, "rejected": "c"},
}
FAMILIES = ("qwen2_5", "qwen3", "llama3_1", "gemma3", "phi3", "gptoss", "olmo3_instruct", "unknown to TRL")
ASSISTANT_ONLY = {"assistant_only": True}
OPTIONS = [
    {"eos_token": "<|im_end|>"},
    {"eos_token": "<nothing>"},
    {"truncation": "keep_end"},
    *({"packing": strategy} for strategy in ("bfd", "bfd_split", "wrapped")),
]
GRID = [
    *((shape, family, options) for shape in CHATS for family in FAMILIES for options in ({}, ASSISTANT_ONLY)),
    *((shape, "smollm2", options) for shape in SHAPES for options in ({}, ASSISTANT_ONLY)),
    *((shape, "qwen2_5", options) for shape in ("text", "completion", "messages", "labels") for options in OPTIONS),
]


@cache
def template_of(family):
    import trl

    if family == "unknown to TRL":
        return template_of("smollm2").replace("helpful", "useful")
    return (Path(trl.__file__).parent / "chat_templates" / f"{family}.jinja").read_text()


def tokenizer_of(family):
    tokenizer = sentencepiece_tokenizer()
    tokenizer.chat_template = template_of(family)
    tokenizer.add_tokens(sorted({*re.findall(r"<\|\w+\|>|<\w+_of_turn>", template_of(family))}), special_tokens=True)
    return tokenizer


def audited(rows, family, options):
    """The audit, and a function that gives its examples."""
    file = DataFile("data.jsonl", "\n".join(map(json.dumps, rows)).encode())
    vocabulary = Vocabulary(tokenizer_of(family), family)
    result = inspector.audit(file, vocabulary, LIMIT, **options)
    return result, lambda: [audit_example(result, file, vocabulary, index)[1] for index in range(len(rows))]


def loaded(rows, folder):
    from datasets import Dataset

    (folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Dataset.from_json(str(folder / "data.jsonl"), cache_dir=str(folder), keep_in_memory=True)


def converted(dataset, remedy):
    scope = {"dataset": dataset}
    exec(remedy.partition(": ")[2], scope)
    return scope["dataset"]


def trained_labels(dataset, family, options, model, folder):
    """The labels of each sequence that SFTTrainer's collator gives, unpacked. None if it raises an error."""
    from trl import SFTConfig, SFTTrainer

    settings = SFTConfig(
        str(folder),
        max_length=LIMIT,
        assistant_only_loss=options.get("assistant_only", False),
        eos_token=options.get("eos_token"),
        packing="packing" in options,
        packing_strategy=options.get("packing", "bfd"),
        truncation_mode=options.get("truncation", "keep_start"),
        pad_to_multiple_of=None,
        use_cpu=True,
        bf16=False,
        report_to=[],
    )
    try:
        trainer = SFTTrainer(model, settings, train_dataset=dataset, processing_class=tokenizer_of(family))
    except Exception:
        return None
    if dataset.column_names == ["messages"] and not len(trainer.train_dataset):
        return None  # it cannot train on no rows
    sequences = []
    for row in trainer.train_dataset:
        batch = trainer.data_collator([row])
        labels = batch["labels"][0].tolist()
        starts = (batch["position_ids"][0] == 0).nonzero().flatten().tolist() if "position_ids" in batch else [0]
        sequences += [labels[start:end] for start, end in pairwise([*starts, len(labels)])]
    return sequences


@pytest.fixture(scope="module")
def model(tiny_folder):
    return deepcopy(reference_model(tiny_folder))  # a trainer changes its model's settings


@pytest.mark.parametrize(("shape", "family", "options"), GRID, ids=str)
def test_the_audit_predicts_sft_trainer(shape, family, options, model, tmp_path):
    rows = [SHAPES[shape](*pair) for pair in PAIRS]
    result, examples = audited(rows, family, options)
    dataset = loaded(rows, tmp_path)
    real = trained_labels(dataset, family, options, model, tmp_path)
    refusals = [it for it in result.findings if it.code == "trainer_fails" or "does not start" in it.evidence]
    assert (real is None) == bool(refusals)

    if conversion := next((it for it in result.findings if it.remedy.startswith("Convert it")), None):
        dataset = converted(dataset, conversion.remedy)
        real = trained_labels(dataset, family, options, model, tmp_path)
        assert (real is None) == any(it.code == "trainer_fails" for it in refusals if it is not conversion)
    if joining := next((it for it in result.findings if "join each" in it.remedy), None):
        joined = converted(dataset, joining.remedy)
        assert joined.to_list() == [{"messages": turns(*pair)} for pair in PAIRS]
    if real is None:
        return

    ours = [example.labels for example in examples() if not example.dropped]
    if options.get("packing") == "wrapped":
        assert [*chain(*real)] == [*chain(*ours)]
    elif "packing" in options:
        pieces = [labels[start : start + LIMIT] for labels in ours for start in range(0, len(labels), LIMIT)]
        assert Counter(map(tuple, real)) == Counter(map(tuple, pieces))
    else:
        assert real == ours
    # These templates are sound, so only length may keep a turn's end from the loss.
    is_sound = shape != "completion and text"
    assert result.counts["missing"] + result.counts["masked"] == (0 if is_sound else len(rows))


@pytest.mark.parametrize("shape", PREFERENCES)
def test_the_audit_predicts_dpo_trainer(shape, model, tmp_path):
    from trl import DPOConfig, DPOTrainer

    def trainer(dataset):
        settings = DPOConfig(str(tmp_path), max_length=LIMIT, use_cpu=True, bf16=False, report_to=[])
        return DPOTrainer(
            model, deepcopy(model), settings, train_dataset=dataset, processing_class=tokenizer_of("qwen2_5")
        )

    rows = [PREFERENCES[shape](*pair) for pair in PAIRS]
    result, examples = audited(rows, "qwen2_5", {})
    dataset = loaded(rows, tmp_path)
    if shape in ("sharegpt", "alpaca"):
        [finding] = [it for it in result.findings if it.remedy.startswith("Convert it")]
        if finding.code == "trainer_fails":
            with pytest.raises(Exception):  # noqa: B017 (any error stops the run)
                trainer(dataset)
        else:
            assert not any("ab" in prompt for prompt in trainer(dataset).train_dataset["prompt"])
        dataset = converted(dataset, finding.remedy)
    real = [row["prompt_ids"] + row["chosen_ids"] for row in trainer(dataset).train_dataset]
    assert real == [example.ids for example in examples() if not example.dropped]
