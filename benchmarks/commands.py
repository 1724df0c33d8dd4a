"""Whole commands, start-up included, beside importing torch or the shortest script that does the like."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import inspector
from benchmarks.timing import Result, race
from benchmarks.tracing import STORY
from inspector.storage.prompt_files import BUILT_IN
from inspector.tutorial.small_models import GPT2, INSTRUCT

_TOKENIZER = f"from transformers import AutoTokenizer\ntokenizer = AutoTokenizer.from_pretrained({INSTRUCT!r})\n"
_GENERATE = f"""{_TOKENIZER}import json, sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained({INSTRUCT!r}, dtype=torch.float32)
prompts, settings = json.loads(sys.argv[1])
chats, left = [[dict(role="user", content=it)] for it in prompts], dict(padding_side="left")
options = dict(add_generation_prompt=True, padding=True, tokenizer_kwargs=left, return_tensors="pt")
torch.manual_seed(0)
model.generate(**tokenizer.apply_chat_template(chats, **options), **settings)"""
_ROW_BY_ROW = f"""{_TOKENIZER}import json, sys
for line in open(sys.argv[1]): tokenizer.apply_chat_template(json.loads(line)["messages"])"""
_SAMPLED = {"do_sample": True, "temperature": 0.8, "top_k": 0}


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _without_a_model(Path(folder, "run.json"))
        yield from _with_a_tokenizer(Path(folder, "chats.jsonl"))
    yield from _with_a_model()


def _without_a_model(saved: Path) -> Iterator[Result]:
    yield _race("`--help`", ["--help"], "`import torch`", ["import torch"])
    model = inspector.load(GPT2)
    for tokens in (20, 1000):
        model.trace("Once", max_tokens=tokens, stop_tokens=[], temperature=1, seed=0).save(saved)
        yield _race(
            f"`replay`, {tokens:,} tokens", ["replay", saved, "--stop", "zebra"], "`import torch`", ["import torch"]
        )


def _with_a_tokenizer(data: Path) -> Iterator[Result]:
    yield _race("`check`", ["check", INSTRUCT], "loading the tokenizer", [_TOKENIZER])
    tokenize = ["tokenize", STORY, "--tokenizer", INSTRUCT, "--max-tokens", "5"]
    yield _race("`tokenize`", tokenize, "loading the tokenizer", [_TOKENIZER])
    for rows in (100, 50_000):
        chats = ([{"role": role, "content": f"{STORY} {n}"} for role in ("user", "assistant")] for n in range(rows))
        data.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
        yield _race(
            f"`audit`, {rows:,} rows",
            ["audit", data, "--tokenizer", INSTRUCT],
            "a script, row by row",
            [_ROW_BY_ROW, data],
        )


def _with_a_model() -> Iterator[Result]:
    sampled = ["--temperature", "0.8", "--seed", "0"]
    cases = {
        "`trace`, 24 tokens": (["trace", INSTRUCT, "Say hello."], ["Say hello."], {"max_new_tokens": 24}),
        "`trace`, 400 tokens": (
            ["trace", INSTRUCT, STORY, "--max-tokens", "400", "--min-tokens", "400", *sampled],
            [STORY],
            _SAMPLED | {"max_new_tokens": 400, "min_new_tokens": 400},
        ),
        "`compare`, 16 prompts": (["compare", INSTRUCT, "--max-tokens", "64"], list(BUILT_IN), {"max_new_tokens": 64}),
        "`forecast`, 32 samples": (
            ["forecast", INSTRUCT, "Say hello.", "--samples", "32", "--max-tokens", "64", *sampled],
            ["Say hello."],
            _SAMPLED | {"max_new_tokens": 64, "num_return_sequences": 32},
        ),
    }
    for work, (command, prompts, settings) in cases.items():
        yield _race(work, command, "a `generate` script", [_GENERATE, json.dumps([prompts, settings])], rounds=1)


def _race(work: str, command: Sequence[str | Path], name: str, script: Sequence[str | Path], rounds: int = 3) -> Result:
    call = partial(subprocess.run, check=True, capture_output=True)
    ours = partial(call, [Path(sys.executable).with_name("stop-inspector"), *command])
    return race(work, ours, name, partial(call, [sys.executable, "-c", *script]), rounds=rounds)
