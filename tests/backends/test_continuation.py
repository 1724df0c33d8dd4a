"""Extending, branching and scoring through vLLM and SGLang, against the same model run here."""

import random
import threading
from dataclasses import replace

import pytest

import inspector
from inspector.backends.server.concurrency import CONCURRENCY_VARIABLE
from inspector.common.errors import InspectorError
from tests.backends.id_server import EOS, IdServer, save_chat_model
from tests.fake_server import chunk, scored, words
from tests.helpers import ids_of

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {}}}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(params=["vllm", "sglang"])
def served(request, fake, folder):
    IdServer(fake, folder, request.param)
    return inspector.load(fake.url)


def assert_same(theirs, ours):
    assert (theirs.ending, theirs.edits) == (ours.ending, ours.edits)
    for step, local in zip(theirs.steps, ours.steps, strict=True):
        assert (step.bytes, step.special) == (local.bytes, local.special)
        if theirs.sampling.min_tokens and not theirs.model.capabilities.raw_scores:
            continue  # SGLang scores after the mask
        assert step.logprob == pytest.approx(local.logprob, abs=1e-3)
        assert step.eos_rank == local.eos_rank or (step.eos_rank is None and local.eos_rank > step.eos_below)


@pytest.mark.parametrize("seed", range(4))
def test_every_way_of_going_on_equals_the_local_run(served, load, folder, seed):
    def runs(model):
        rng = random.Random(seed)
        prompt = "".join(rng.choices("abcdef ", k=5))
        options = [{}, {"chat": False}, {"tools": TOOLS}, {"min_tokens": 3}][seed]
        first = model.trace(prompt, max_tokens=4, **options)
        yield model.extend(first, max_tokens=9)
        yield model.trace(prompt, max_tokens=3, overrun=4, **options)
        yield model.branch(first, rng.randrange(len(first.steps)), "z", max_tokens=7)
        ended = model.branch(first, len(first.steps) - 1, EOS, overrun=3)
        yield ended
        yield model.run(ended.request)
        yield model.branch(first, 0, forbid_eos=True)
        yield model.branch(first, 0, first.steps[0].top[1].token_id)
        yield model.trace([5, 9, 1, 7], max_tokens=2, overrun=2)
        yield model.score(prompt, "a cab.", chat=options.get("chat"))

    for theirs, ours in zip(runs(served), runs(load(folder)), strict=True):
        assert_same(theirs, ours)


def test_it_goes_on_past_the_servers_stop_token_and_can_forbid_it(served, load, folder):
    local = load(folder)
    prompt = next(it for it in map("".join, zip("abcdefgh" * 7, "ABCDEFG" * 8, strict=True)) if _ends(local, it))
    theirs, ours = (model.trace(prompt, max_tokens=12, overrun=3) for model in (served, local))
    assert_same(theirs, ours)
    assert (theirs.reported_reason, theirs.remark) == ("stop", None)
    last = ours.ending.tokens - 1
    assert_same(served.branch(theirs, last, forbid_eos=True), local.branch(ours, last, forbid_eos=True))


def _ends(model, prompt):
    return model.trace(prompt, max_tokens=12).ending.reason == "stop_token"


def test_a_further_request_does_not_repeat_the_draws_of_the_first(served, fake):
    first = served.trace("ab", chat=False, max_tokens=2, min_tokens=2, temperature=1, seed=5)
    longer = served.extend(first, max_tokens=4)
    seeds = [body["seed"] for path, _, body in fake.requests if path == "/v1/completions"]
    assert len(set(seeds)) == len(seeds) == 2
    assert ids_of(served.extend(first, max_tokens=4)) == ids_of(longer)


def test_a_grammar_is_not_restarted_in_mid_answer(served):
    request = served.trace("ab", max_tokens=2).request
    trace = served.run(replace(request, extra_body={"response_format": {"type": "json_object"}}, overrun=3))
    assert (len(trace.steps), trace.status, trace.model.capabilities.continues) == (2, "whole", False)
    assert "response_format would start afresh" in served.extend(trace, max_tokens=4).ending.note


def test_ids_that_cannot_be_recovered_are_not_guessed(served, fake):
    fake.routes["/v1/chat/completions"] = [*words("a", "bc", "d"), chunk("", finish="length")]
    trace = served.trace("ab", max_tokens=3)
    assert "could not be recovered" in served.extend(trace, max_tokens=5).ending.note
    with pytest.raises(InspectorError, match="could not be recovered"):
        served.branch(trace, 2, "z")


def test_reasoning_that_the_limit_cut_goes_on_as_reasoning(served, fake):
    thought = chunk("", scored("a"), token_ids=[3])
    thought["choices"][0]["delta"] = {"reasoning": "a"}
    fake.routes["/v1/chat/completions"] = [thought, chunk("", finish="length")]
    rest = [chunk(it, scored(it), token_ids=[n]) for n, it in enumerate(["b", "</think>", "c"], 4)]
    fake.routes["/v1/completions"] = [*rest, chunk("", finish="length")]
    turn = served.extend(served.trace("ab", max_tokens=1), max_tokens=4).turn
    assert (turn.reasoning.removesuffix("</think>"), turn.answer) == ("ab", "c")


def test_a_trace_from_before_servers_could_go_on_is_extended(served):
    trace = served.trace("ab", max_tokens=2)
    model = replace(trace.model, capabilities=replace(trace.model.capabilities, continues=False))
    old = replace(trace, model=model, remark="The server stopped.")
    assert_same(served.extend(old, max_tokens=5), served.trace("ab", max_tokens=5))


def test_a_set_keeps_as_many_requests_in_flight_as_are_permitted(fake, monkeypatch):
    monkeypatch.setenv(CONCURRENCY_VARIABLE, "9")
    together = threading.Barrier(9, timeout=30)

    def answer(_):
        together.wait()
        return [*words("a"), chunk("", finish="stop")]

    fake.answer(answer)
    assert len(inspector.load(fake.url).forecast("Hi", samples=18).endings) == 18


@pytest.mark.parametrize("setting", ["0", "-1", "2.5", "many", "257"])
def test_a_bad_concurrency_is_refused(fake, monkeypatch, setting):
    monkeypatch.setenv(CONCURRENCY_VARIABLE, setting)
    with pytest.raises(InspectorError, match="whole number from 1 to 256"):
        inspector.load(fake.url).trace("Hi")
