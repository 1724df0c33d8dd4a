import json
import random
from collections import Counter

import pytest

import inspector
from tests.engines.cases import random_brakes
from tests.engines.llama_server import complete

pytestmark = pytest.mark.slow

PROMPTS = [
    ("What is 2 + 2?", True),
    ("Reply with one word: yes or no?", True),
    ("def add(a, b):\n", False),
    ("🙂 終 🙂 終 🙂 終 🙂 終", False),
    ("<|im_start|>system\nBe brief.<|im_end|>\n", False),
]


def test_the_profile_agrees_with_a_real_server(instruct, llama_server):
    traces = [instruct.trace(prompt, chat=chat, max_tokens=14) for prompt, chat in PROMPTS]
    rng, seen = random.Random(0), Counter()
    for _ in range(120):
        trace = rng.choice(traces)
        brakes = random_brakes(rng, trace)
        body = {"prompt": trace.prompt.ids, "n_predict": brakes["max_tokens"], "stop": brakes["stop"]}
        reply = complete(llama_server, temperature=0, **body)
        ending = trace.replay(**brakes, engine="llama.cpp")
        word = ending.matched if ending.reason == "stop_sequence" else ""
        expected = (reply["content"], reply["tokens_predicted"], reply["stop_type"], reply["stopping_word"])
        assert (ending.text, ending.tokens, ending.engine_reason, word) == expected, (trace.prompt.text, brakes)
        seen[ending.engine_reason] += 1
        seen["unlike ours"] += ending.tokens != trace.replay(**brakes).tokens
    assert min(seen[kind] for kind in ("eos", "word", "limit", "unlike ours")) >= 1


def test_pasted_settings_reproduce_the_run(instruct, llama_server):
    trace = instruct.trace("Say hello.", stop=[" any"], temperature=0.5, top_k=1)
    body = json.loads(inspector.settings_for(trace, "llama.cpp").code)
    reply = complete(llama_server, prompt=trace.prompt.ids, **body)
    assert reply["content"] == trace.ending.text
    assert {name: reply["generation_settings"][name] for name in body} == body
