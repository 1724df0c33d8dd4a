import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.backends.local import batching
from inspector.backends.local.speedups import chunked_prefill
from tests.helpers import BASE, FLAN, GPT2, INSTRUCT, generated_ids, ids_of, reference_model, save_tiny_model

UNEVEN = ["Hi", "Name two colours.", "The river rose in the night. " * 7 + "What happened next?", "Hi"]


@pytest.mark.parametrize("name", [INSTRUCT, GPT2, FLAN])
def test_batched_rows_equal_their_single_runs(load, name, forward_passes):
    model = load(name)
    forward_passes.clear()  # loading makes some
    (result,) = inspector.compare([model], UNEVEN, max_tokens=12, stop=["."])
    assert len(forward_passes) <= 12
    for index, prompt in enumerate(UNEVEN):
        batched, alone = result.traces[index], model.trace(prompt, max_tokens=12, stop=["."])
        assert (ids_of(batched), batched.ending) == (ids_of(alone), alone.ending)
        assert [it.eos_logprob for it in batched.steps] == pytest.approx(
            [it.eos_logprob for it in alone.steps], abs=1e-3
        )


def test_any_sample_is_the_single_run_with_its_seed(tiny):
    options = {"max_tokens": 40, "temperature": 0.9, "top_p": 0.95, "min_tokens": 2, "stop": ["a", "b", "c", "d"]}
    traces = tiny.forecast(["ab", "cd ef ab"], samples=70, seed=0, **options).traces
    assert len({trace.ending.tokens for trace in traces}) > 10
    for trace in traces:
        assert ids_of(tiny.trace(trace.prompt.raw, seed=trace.sampling.seed, **options)) == ids_of(trace)


def test_batches_shrink_to_the_memory_that_is_free(tiny, monkeypatch):
    rows = [tiny.start("ab") for _ in range(100)]
    assert [len(batch) for batch in batching.batches(rows, tiny.backend.network, lambda prompts: 0)] == [64, 36]
    monkeypatch.setattr(batching, "free_memory", lambda device: 4_000_000)
    assert max(map(len, batching.batches(rows, tiny.backend.network, lambda prompts: 0))) < 8


def test_a_batch_leaves_no_cache_behind(tiny_folder):
    model = inspector.load(tiny_folder)
    model.forecast("ab", samples=16, seed=0, max_tokens=60, stop=["a", "b", "c"])
    assert model.backend.speedups._recent.decoders == []


def test_a_long_prompt_can_be_cancelled_while_it_is_read(tiny, monkeypatch):
    monkeypatch.setattr(chunked_prefill, "_CHUNK_TOKENS", 8)
    recording, reports = tiny.start("f" * 40, max_tokens=1), []
    tiny.finish(recording, lambda activity, share: reports.append(activity))
    assert reports == ["Reading the prompt"] * 6 + ["Generating: 1 token"]


def test_a_prompt_that_attends_both_ways_is_read_whole(tmp_path):
    assert "chunked prefill" not in inspector.load(save_tiny_model(tmp_path, is_causal=False)).info.speedups


def test_a_loop_takes_few_passes_and_changes_no_token(load, forward_passes):
    trace = load(GPT2).trace("The capital of India is", max_tokens=80)
    assert len(forward_passes) < 25
    assert ids_of(trace) == generated_ids(reference_model(GPT2), trace.prompt.ids, 80)


def test_guesses_stay_inside_the_context(load):
    assert load(GPT2).trace(" one two three four" * 250, overrun=50).ending.tokens == 24


def test_scoring_tells_the_fine_tune_from_its_base(load, instruct, forward_passes):
    prompt, answer = "What is the capital of France?", "The capital of France is Paris. It is on the Seine."
    tuned = inspector.readiness(instruct.score(prompt, answer))
    assert len(forward_passes) == 1
    assert (tuned.earlier, "have stopped after “…" in tuned.sentence) == ((7,), True)
    assert tuned.end_probability > 0.1 > inspector.readiness(load(BASE).score(prompt, answer)).end_probability


@pytest.mark.parametrize("name", [INSTRUCT, FLAN])
def test_scoring_a_models_own_answer_gives_its_own_scores(load, name):
    model, prompt = load(name), "What is the capital of France?"
    generated = model.trace(prompt)
    scored = model.score(prompt, generated.ending.text)
    assert (ids_of(scored), scored.ending.text) == (ids_of(generated), generated.ending.text)
    assert [it.logprob for it in scored.steps] == pytest.approx([it.logprob for it in generated.steps], abs=1e-3)


def test_a_long_answer_is_scored_in_parts(load):
    scored = load(GPT2).score("Count:", " ".join(map(str, range(400))) + " end" * 200)
    ids = scored.prompt.ids + ids_of(scored)
    with torch.no_grad():
        expected = reference_model(GPT2)(torch.tensor([ids[:-1]])).logits[0, 1:].log_softmax(-1)[:, 50256]
    assert len(scored.steps) > 512
    assert [step.eos_logprob for step in scored.steps] == pytest.approx(expected.tolist(), abs=1e-3)
    with pytest.raises(InspectorError, match="do not fit"):
        load(GPT2).score("Count:", " end" * 1100)
