from contextlib import nullcontext

import pytest

import inspector
from inspector.api.batches import run_batches
from inspector.common.progress import Cancelled
from inspector.trace.batch import BatchRecording, BatchRequest
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt
from tests.helpers import INSTRUCT, ids_of
from tests.pages.conftest import visit  # noqa: F401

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


def test_a_response_format_is_obeyed_and_what_would_be_ignored_is_refused(served):
    assert served.trace("Say hello.", response_format={"type": "json_object"}, max_tokens=3).ending.text[0] == "{"
    with pytest.raises(inspector.InspectorError, match="would ignore reasoning_effort"):
        served.trace("Say hello.", reasoning_effort="low")


def test_the_servers_own_verdict(served):
    own = served.ask_server(served.trace("Say hello.", stop=[" help"]))
    assert (own.text, own.tokens, own.finish_reason, own.agrees) == ("Hello! I'm here to", 7, "stop", True)


SPLIT = "🙂 終 🙂 終 🙂 終"
CONTINUED = {
    "extended": lambda model: model.extend(model.trace("Say hello.", max_tokens=4), max_tokens=40),
    "penalised": lambda model: model.extend(
        model.trace("red blue " * 4 + "1 2 3 " * 15, chat=False, repetition_penalty=1.8, max_tokens=3), max_tokens=8
    ),
    "overrun": lambda model: model.trace("What is 2 + 2?", stop=[" 4"], max_tokens=12, overrun=8),
    "past its own stop token": lambda model: model.trace("Say hello.", stop_tokens=["<|endoftext|>"], max_tokens=28),
    "forced": lambda model: model.branch(model.trace("Say hello.", max_tokens=6), 1, " banana"),
    "forced fragment": lambda model: model.branch(model.trace("Say hello.", max_tokens=3), 2, 179),
    "banned": lambda model: model.branch(model.trace("Say hello.", max_tokens=27), 23, forbid_eos=True),
    "rerun branch": lambda model: model.run(model.branch(model.trace("Say hello.", max_tokens=6), 3, "A").request),
    "cut in mid-character": lambda model: model.extend(model.trace(SPLIT, chat=False, max_tokens=1), max_tokens=8),
    "split characters": lambda model: model.extend(model.trace(SPLIT, chat=False, max_tokens=5), max_tokens=8),
    "scored": lambda model: model.score("Say hello.", "Hi, zebra 終"),
}


@pytest.mark.parametrize("run", CONTINUED.values(), ids=CONTINUED)
def test_a_continued_trace_equals_the_local_one(served, instruct, run):
    theirs, ours = run(served), run(instruct)
    assert (ids_of(theirs), theirs.ending, theirs.edits) == (ids_of(ours), ours.ending, ours.edits)
    for step, local in zip(theirs.steps, ours.steps, strict=True):
        assert (step.bytes, step.special) == (local.bytes, local.special)
        assert step.logprob == pytest.approx(local.logprob, abs=0.01)
        assert step.eos_rank == local.eos_rank or local.eos_rank > 50


def test_sampled_split_characters_are_recovered_in_every_request(served):
    for seed in range(2):
        first = served.trace(SPLIT, chat=False, max_tokens=4, temperature=0.7, seed=seed)
        longer = served.extend(first, max_tokens=8)
        assert min(ids_of(longer)) >= 0 and longer.ending.text.startswith(first.ending.text.rstrip("\ufffd"))
        assert longer.ending.reason != "unrecorded" or "mid-character" in longer.ending.note  # as b9222 refuses


def test_a_prompt_of_token_ids_is_sent_as_it_is(served, instruct):
    prompt = instruct.trace(SPLIT, max_tokens=1).prompt
    blank = tuple(Token(token_id=token_id, bytes=b"") for token_id in prompt.ids)
    assert served.backend.encode(Prompt(tokens=blank)).tokens == prompt.tokens


def test_scoring_reports_its_progress_and_can_be_cancelled(served):
    def progress(activity, _):
        if "scored 2 of" in activity:
            raise Cancelled

    request = BatchRequest(label="m", settings=served.start("Hi").start.request, prompts=("Hi",), answer="a b c d e f")
    [batch] = run_batches([BatchRecording(request)], lambda *_: nullcontext(served), progress)
    assert batch.status == "cancelled"


def test_the_pages(served, llama_server, visit):  # noqa: F811
    page = visit("compare", count=2, model_0=INSTRUCT, model_1=llama_server).press("Run")
    assert page.text.count("after 8 tokens") >= 2

    def samples():
        [batch] = page.state.fc_run.current().result.batches
        return [[step.bytes for step in trace.steps] for trace in batch.traces.values()]

    page = visit("forecast", models=llama_server, samples=3, cap=2).press("Run")
    first = samples()
    page.press("Sample longer")
    longer = samples()
    assert [len(it) for it in longer] == [4, 4, 4] and [it[:2] for it in longer] == first
    page.press("Sample more")
    assert len(samples()) > 3 and samples()[:3] == longer


def test_a_full_context(served):
    trace = served.trace("one two " * 1020 + "one", chat=False)
    assert (trace.ending.reason, len(trace.prompt.tokens) + trace.ending.tokens) == ("context_limit", 2048)


def test_sets_and_samples(served, instruct):
    prompts = ["What is the capital of France?", "Say hello.", "Name three fruits."]
    theirs, ours = inspector.compare([served, instruct], prompts, max_tokens=26)
    assert theirs.outcomes == ours.outcomes
    forecast = served.forecast("Say hello.", samples=8, max_tokens=10, temperature=0.8, seed=0)
    assert len(forecast.endings) == 8 and len({ending.text for ending in forecast.endings}) > 4
