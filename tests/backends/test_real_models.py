"""Traces against transformers itself, on real checkpoints."""

import pytest
import torch

from inspector import verdict
from tests.helpers import BASE, FLAN, GPT2, INSTRUCT, generated_ids, ids_of, reference_model

CASES = [
    (GPT2, "The capital of India is"),
    (INSTRUCT, "Name three colours."),
    (FLAN, "translate English to German: The house is small and the garden is big."),
]


@pytest.mark.parametrize(("name", "prompt"), CASES)
def test_tokens_equal_generate_and_scores_equal_a_plain_forward_pass(load, name, prompt):
    model, reference = load(name), reference_model(name)
    trace = model.trace(prompt, max_tokens=32)
    ids, prompt_ids = ids_of(trace), trace.prompt.ids
    assert ids == generated_ids(reference, prompt_ids, 32)
    assert "".join(step.text for step in trace.steps) == model.backend.vocabulary.tokenizer.decode(ids)

    with torch.no_grad():
        if trace.model.encoder_decoder:
            logits = reference(torch.tensor([prompt_ids]), labels=torch.tensor([ids])).logits[0]
        else:
            logits = reference(torch.tensor([prompt_ids + ids[:-1]])).logits[0, len(prompt_ids) - 1 :]
    for step, scores in zip(trace.steps, logits, strict=True):
        logprobs = scores.log_softmax(-1)
        assert step.logprob == pytest.approx(logprobs[step.token_id].item(), abs=1e-3)
        assert step.entropy == pytest.approx(torch.distributions.Categorical(logits=scores).entropy().item(), abs=1e-3)
        assert [entry.token_id for entry in step.top] == scores.topk(10).indices.tolist()
        assert [entry.score for entry in step.top] == pytest.approx(scores.topk(10).values.tolist(), abs=1e-3, rel=3e-5)
        assert set(step.stops) == set(trace.model.stop_ids())
        for token_id, score in step.stops.items():
            assert score.logprob == pytest.approx(logprobs[token_id].item(), abs=1e-3)
            # Deep in the vocabulary, neighbours lie closer together than float32 rounds.
            fewest, most = ((scores > scores[token_id] + margin).sum() for margin in (2e-4, -2e-4))
            assert fewest < score.rank <= most


def test_say_hello(hello):
    assert verdict(hello) == "The model ended its turn with <|im_end|> after 24 tokens."
    assert [step.eos_rank for step in hello.steps[:3]] == [2140, 134, 12]
    assert (hello.steps[23].eos_rank, hello.steps[23].eos_sampled, len(hello.steps)) == (1, 1.0, 36)
    assert "<|im_start|>user" in "".join(step.text for step in hello.steps[24:])


def test_other_stop_tokens_get_their_own_ranks(hello):
    wrong = hello.with_brakes(hello.brakes_with(None, ["<|endoftext|>"], None))
    assert wrong.ending.reason == "unrecorded"
    assert wrong.steps[23].eos_rank == hello.steps[23].stops[0].rank > 1


def test_a_base_model_needs_a_stop_sequence(load):
    trace = load(BASE).trace("Q: What is 2 + 2?\nA:", max_tokens=12)
    assert trace.ending.reason == "max_tokens"
    assert trace.replay(stop=["\n"]).text == " 4"


def test_the_context_ends_the_run_and_its_overrun(load):
    trace = load(GPT2).trace(" a" * 1020, overrun=10)
    assert (trace.ending.reason, trace.ending.tokens, len(trace.steps)) == ("context_limit", 4, 4)
