"""Our vLLM profile against vLLM's own stop check and detokenizer, which run from its wheel without the rest of it."""

import os
import random
import sys
import zipfile
from collections import Counter
from enum import Enum
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest
from transformers import AutoTokenizer

from tests.engines.cases import random_brakes

WHEEL = os.environ.get("STOP_INSPECTOR_VLLM_WHEEL")
pytestmark = [pytest.mark.engines, pytest.mark.skipif(not WHEEL, reason="`make test-engines` fetches vLLM's wheel")]

REAL = ("vllm.tokenizers.detokenizer_utils", "vllm.v1.engine.detokenizer", "vllm.v1.core.sched.utils")
STUBBED = ("logger", "tokenizers", "utils", "utils.gc_utils", "v1.engine", "v1.request", "sampling_params")
ANSWERS = ["Fine.\n\nQ: and you?", "您是一生！ 🙂 終わり", "a<|im_start|>user\nb <|im_start|>", "é🙂é🙂 naïve  x"]
Status = Enum("Status", "FINISHED_STOPPED FINISHED_LENGTH_CAPPED")


@pytest.fixture(scope="module")
def vllm():
    modules = {f"vllm.{name}": MagicMock() for name in STUBBED} | {"vllm": MagicMock()}
    modules["vllm.utils.gc_utils"].untracked_list = list
    modules["vllm.v1.request"].RequestStatus = Status
    with patch.dict(sys.modules, modules), zipfile.ZipFile(WHEEL) as wheel:
        for name in REAL:
            modules[name] = sys.modules[name] = ModuleType(name)
            exec(wheel.read(name.replace(".", "/") + ".py"), vars(modules[name]))
    return SimpleNamespace(detokenizer=modules[REAL[1]].IncrementalDetokenizer, check_stop=modules[REAL[2]].check_stop)


def vllm_ending(vllm, tokenizer, trace, stop, max_tokens):
    """In the order of vLLM's scheduler and output processor."""
    params = SimpleNamespace(
        stop=stop,
        min_tokens=trace.sampling.min_tokens,
        eos_token_id=tokenizer.eos_token_id,
        stop_token_ids_set=set(trace.model.stop_ids("default")),
        include_stop_str_in_output=False,
        skip_special_tokens=True,
        spaces_between_special_tokens=True,
        repetition_detection=None,
    )
    request = SimpleNamespace(
        request_id="1",
        sampling_params=params,
        pooling_params=None,
        prompt_token_ids=trace.prompt.ids,
        max_tokens=max_tokens,
        output_token_ids=[],
        status=None,
    )
    detokenizer = vllm.detokenizer.from_new_request(tokenizer, request)
    for tokens, step in enumerate(trace.steps, 1):
        request.output_token_ids.append(step.token_id)
        request.num_output_tokens, request.num_tokens = tokens, tokens + len(trace.prompt.ids)
        has_finished = vllm.check_stop(request, trace.model.context_size)
        matched = detokenizer.update([step.token_id], request.status is Status.FINISHED_STOPPED)
        if matched or has_finished:
            reason = "stop" if matched or request.status is Status.FINISHED_STOPPED else "length"
            return detokenizer.output_text, tokens, reason, matched
    raise AssertionError("max_tokens is within the trace")


def test_the_profile_agrees_with_vllm_s_own_code(vllm, instruct):
    tokenizer = AutoTokenizer.from_pretrained(instruct.info.name)
    traces = [instruct.score("Hi", answer) for answer in ANSWERS]
    traces += [instruct.trace("What is 2 + 2?", max_tokens=16, min_tokens=floor) for floor in (0, 5, 12)]
    traces += [instruct.trace("🙂 終 🙂 終 🙂 終", chat=False, max_tokens=16, min_tokens=floor) for floor in (0, 4)]
    rng, seen = random.Random(0), Counter()
    for _ in range(5_000):
        trace = rng.choice(traces)
        brakes = random_brakes(rng, trace)
        ending = trace.replay(**brakes, engine="vllm")
        matched = ending.matched if ending.reason == "stop_sequence" else None
        ours = ending.text, ending.tokens, ending.engine_reason, matched
        assert ours == vllm_ending(vllm, tokenizer, trace, **brakes), (trace.text_with_special_tokens, brakes)
        seen[ending.reason] += 1
        seen["unlike ours"] += ending.tokens != trace.replay(**brakes).tokens
    assert min(seen[kind] for kind in ("stop_token", "stop_sequence", "max_tokens", "unlike ours")) >= 20
