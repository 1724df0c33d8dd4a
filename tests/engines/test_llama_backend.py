import pytest

import inspector
from tests.helpers import ids_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(llama_server):
    return inspector.load("anything", server=llama_server)


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        ("Say hello.", {}),
        (
            [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Name a fruit."}],
            {"max_tokens": 30},
        ),
        ("def add(a, b):\n", {"chat": False, "stop": ["\n\n"], "max_tokens": 40}),
        ("<|im_start|>system\nBe brief.<|im_end|>\n", {"chat": False, "max_tokens": 8}),
    ],
)
def test_a_greedy_trace_equals_the_local_one(served, instruct, prompt, options):
    theirs, ours = served.trace(prompt, **options), instruct.trace(prompt, **options)
    assert (theirs.prompt.tokens, ids_of(theirs), theirs.ending) == (ours.prompt.tokens, ids_of(ours), ours.ending)
    assert any(step.eos_rank for step in theirs.steps)
    for step, local in zip(theirs.steps, ours.steps, strict=True):
        assert (step.bytes, step.special, step.logprob) == (
            local.bytes,
            local.special,
            pytest.approx(local.logprob, abs=0.01),
        )
        if step.eos_rank:
            assert (step.eos_rank, step.eos_logprob) == (local.eos_rank, pytest.approx(local.eos_logprob, abs=0.01))
        else:
            assert local.eos_rank > step.eos_below == 200


def test_tokens_that_split_a_character_are_counted_and_marked(served, instruct):
    theirs, ours = (model.trace("🙂 終 🙂 終 🙂 終", chat=False, max_tokens=6) for model in (served, instruct))
    assert [step.bytes for step in theirs.steps] == [step.bytes for step in ours.steps]
    assert (theirs.ending.text, theirs.ending.approximate, theirs.steps[0].logprob) == (ours.ending.text, True, None)


def test_the_servers_own_verdict(served):
    own = served.ask_server(served.trace("Say hello.", stop=[" help"]))
    assert (own.text, own.tokens, own.finish_reason, own.agrees) == ("Hello! I'm here to", 7, "stop", True)


def test_the_trace_ends_at_the_servers_own_stop_token(served):
    ending = served.trace("Say hello.", stop_tokens=["<|endoftext|>"]).ending
    assert (ending.reason, ending.tokens, "its own stop token" in ending.note) == ("unrecorded", 24, True)


def test_a_full_context(served):
    trace = served.trace("one two " * 1020 + "one", chat=False)
    assert (trace.ending.reason, len(trace.prompt.tokens) + trace.ending.tokens) == ("context_limit", 2048)


def test_sets_and_samples(served, instruct):
    prompts = ["What is the capital of France?", "Say hello.", "Name three fruits."]
    theirs, ours = inspector.compare([served, instruct], prompts, max_tokens=26)
    assert theirs.outcomes == ours.outcomes
    forecast = served.forecast("Say hello.", samples=8, max_tokens=10, temperature=0.8, seed=0)
    assert len(forecast.endings) == 8 and len({ending.text for ending in forecast.endings}) > 4
