"""The audit's labels against those that TRL and transformers really train on."""

import json

import pytest
from transformers import AutoTokenizer, DataCollatorForLanguageModeling

import inspector
from inspector.api.audit import audit_example
from inspector.storage.dataset_files import DataFile
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.tutorial.eos_lesson import Lesson
from tests.helpers import INSTRUCT, reference_model, sentencepiece_tokenizer

pytestmark = pytest.mark.slow

PAIRS = [("ab", " cd."), ("a", "b 終\n"), ("<s>fed", "a</s>"), ("cab", " fed" * 40)]
MARKED = "{% for m in messages %}{{ m.role }}:{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}</s>{% endfor %}{{ 'assistant:' if add_generation_prompt }}"  # noqa: E501


def turns(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(contents)]


def as_given(row):
    return row, row


def sharegpt(a, b):
    return {"conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": b}]}, {"messages": turns(a, b)}


def alpaca(a, b):
    prompt = f"### Instruction:\n{a}\n\n### Input:\nx\n\n### Response:\n"
    return {"instruction": a, "input": "x", "output": b}, {"prompt": prompt, "completion": b}


# Each gives a row as the user has it, and as a trainer takes it.
SHAPES = {
    "text": lambda a, b: as_given({"text": a + b}),
    "completion": lambda a, b: as_given({"prompt": a, "completion": b}),
    "chat completion": lambda a, b: as_given({"prompt": turns(a), "completion": turns(a, b)[1:]}),
    "messages": lambda a, b: as_given({"messages": turns("e", "f", a, b)}),
    "sharegpt": sharegpt,
    "alpaca": alpaca,
}


@pytest.fixture(params=["SmolLM2", "adds BOS", "adds EOS"])
def tokenizer(request):
    if request.param == "SmolLM2":
        return AutoTokenizer.from_pretrained(INSTRUCT)
    tokenizer = sentencepiece_tokenizer()
    tokenizer.chat_template = MARKED
    if request.param == "adds EOS":
        tokenizer.add_eos_token = True
    return tokenizer


def our_labels(rows, tokenizer, **options):
    file = DataFile("data.jsonl", "\n".join(map(json.dumps, rows)).encode())
    vocabulary = Vocabulary(tokenizer, "test")
    result = inspector.audit(file, vocabulary, 64, **options)
    return [audit_example(result, file, vocabulary, index)[1].labels for index in range(len(rows))]


@pytest.mark.parametrize(
    ("shape", "assistant_only"), [*((shape, False) for shape in SHAPES), ("messages", True), ("sharegpt", True)]
)
def test_labels_equal_sft_trainers(tokenizer, tiny_folder, tmp_path, shape, assistant_only):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    ours, theirs = zip(*(SHAPES[shape](*pair) for pair in PAIRS), strict=True)
    labels = our_labels(ours, tokenizer, assistant_only=assistant_only)
    settings = SFTConfig(
        str(tmp_path), max_length=64, assistant_only_loss=assistant_only, use_cpu=True, bf16=False, report_to=[]
    )
    trainer = SFTTrainer(
        reference_model(tiny_folder),
        settings,
        train_dataset=Dataset.from_list(list(theirs)),
        processing_class=tokenizer,
    )
    assert labels == [trainer.data_collator([row])["labels"][0].tolist() for row in trainer.train_dataset]


@pytest.mark.parametrize("shape", SHAPES)
def test_labels_equal_the_language_modelling_collators(tokenizer, shape):
    ours, theirs = zip(*(SHAPES[shape](*pair) for pair in PAIRS), strict=True)
    labels = our_labels(ours, tokenizer, preset="collator")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    collator, expected = DataCollatorForLanguageModeling(tokenizer, mlm=False), []
    for row in theirs:
        whole = row.get("text") or row.get("messages") or row["prompt"] + row["completion"]
        encode = tokenizer if isinstance(whole, str) else tokenizer.apply_chat_template
        expected.append(collator([encode(whole, truncation=True, max_length=64)])["labels"][0].tolist())
    assert labels == expected


def test_only_the_model_that_had_eos_in_its_loss_stops(load):
    shared = load("distilbert/distilgpt2")
    before, lesson = shared.trace("Q:", max_tokens=4), Lesson()
    lesson.run()
    assert lesson.curves[True][-1] > 0.9 > 0.01 > lesson.curves[False][-1]
    assert [lesson.traces[kind].ending.reason for kind in (True, False)] == ["stop_token", "max_tokens"]
    assert lesson.traces[True].ending.text == " river"
    assert shared.trace("Q:", max_tokens=4) == before
