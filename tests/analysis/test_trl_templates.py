"""The check against every chat template that TRL ships, over a stand-in vocabulary.

The stop tokens below are model-labelled, from llama.cpp's spellings, TRL's notes and a reading of each template.
"""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from inspector.analysis.check_model import CheckRequest, check_config
from inspector.tokenizing.stop_config import StopConfig
from inspector.trace.model_choice import ModelChoice

pytestmark = pytest.mark.slow

TEMPLATES = sorted((Path(find_spec("trl").origin).parent / "chat_templates").glob("*.jinja"))
TAG = re.compile(r"<[|｜][^<>\s]+[|｜]>|<\|\w+>|</?\w+\|?>|\[/?[A-Z_]+\]")
WRONG = "<|unrelated|>"
# By the start of a template's name: the stop tokens, of which the first is the tokenizer's EOS.
STOPS = {
    "cohere": ["<|END_OF_TURN_TOKEN|>"],
    "deepseek": ["<｜end▁of▁sentence｜>"],
    "gemma4|diffusion_gemma": ["<eos>", "<turn|>", "<|tool_response>"],
    "gemma": ["<eos>", "<end_of_turn>"],
    "glm": ["<|endoftext|>", "<|user|>", "<|observation|>"],
    "gptoss": ["<|return|>", "<|call|>", "<|endoftext|>"],
    "idefics|smolvlm": ["<end_of_utterance>"],
    "inkling": ["<|content_model_end_sampling|>"],
    "laguna": ["〈|EOS|〉", "</assistant>"],
    "llama3_": ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"],
    "llama3": ["<|eot_id|>", "<|end_of_text|>"],
    "llava|mistral|tinyllama": ["</s>"],
    "muse": ["<|eot|>"],
    "olmo3": ["<|endoftext|>", "<|im_end|>"],
    "phi3|phi4_mini": ["<|endoftext|>", "<|end|>", "<|assistant|>"],
    "lfm|minicpm|nemotron|phi4|qwen|smollm": ["<|im_end|>", "<|endoftext|>"],
}
CLOSES_REASONING = {"gptoss": "<|end|>", "inkling": "<|end_message|>", "muse": "<|eom|>", "qwen3_6": "</think>"}


def labelled(table, path):
    return next((value for names, value in table.items() if re.match(names, path.stem)), None)


def checked(path, true_stops, stops, tags_are_special=True):
    template = path.read_text()
    tags = list(dict.fromkeys([WRONG, "<bos>", *true_stops, *TAG.findall(template)]))
    ids = {spelling: n for n, spelling in enumerate(tags)}
    config = StopConfig(
        path.stem,
        generation_config={"eos_token_id": [ids[it] for it in stops]},
        template=template,
        token_ids=ids,
        special_tokens={it for it in tags if tags_are_special or "|" in it or it in true_stops},
        special_tokens_map={"bos": "<bos>", "eos": true_stops[0]},
    )
    result = check_config(CheckRequest(ModelChoice(path.stem)), config)
    edit = result.generation_config and json.loads(result.generation_config)["eos_token_id"]
    return result, None if edit is None else {tags[n] for n in (edit if isinstance(edit, list) else [edit])}


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_true_stop_tokens_pass_and_wrong_ones_are_corrected(path):
    stops = labelled(STOPS, path)
    for tags_are_special in (True, False):
        healthy, edit = checked(path, stops, stops, tags_are_special)
        assert (healthy.errors, edit, healthy.engines["transformers"]) == ([], None, True)

    broken, edit = checked(path, stops, [WRONG])
    assert "turn_end_not_stop" in [finding.code for finding in broken.errors]
    assert edit - {WRONG} <= set(stops)
    assert checked(path, stops, sorted(edit))[0].errors == []

    if early := labelled(CLOSES_REASONING, path):
        broken, edit = checked(path, stops, [*stops, early])
        assert ([finding.code for finding in broken.errors], edit) == (["stop_inside_turn"], set(stops))
