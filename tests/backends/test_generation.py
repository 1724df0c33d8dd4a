from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.backends.local.sampler import _draw
from tests.helpers import generated_ids, ids_of, reference_model, save_tiny_model


@settings(max_examples=60)
@given(st.data(), st.sampled_from([0, 0.7, 1.5]), st.integers(0, 9), st.sampled_from(["a", "ab cd.", "é" * 60]))
def test_replaying_brakes_equals_generating_with_them(tiny, data, temperature, seed, prompt):
    sampling = {"temperature": temperature, "seed": seed, "repetition_penalty": 1.1}
    whole = tiny.trace(prompt, max_tokens=40, stop_tokens=[], **sampling)
    text = "".join(step.text for step in whole.steps)
    spans = st.tuples(st.integers(0, len(text) - 1), st.integers(1, 3))
    brakes = {
        "stop": [text[start : start + length] for start, length in data.draw(st.lists(spans, max_size=2))],
        "stop_tokens": data.draw(st.lists(st.sampled_from(ids_of(whole)), max_size=2)),
        "max_tokens": data.draw(st.integers(1, 40)),
    }
    live = tiny.trace(prompt, **brakes, **sampling)
    assert whole.replay(**brakes) == live.ending
    assert ids_of(live) == ids_of(whole)[: live.ending.tokens]


def test_penalty_and_min_tokens_match_generate(tiny, tiny_folder):
    early = tiny.trace("ab", max_tokens=3).steps[2].token_id
    trace = tiny.trace("ab", max_tokens=40, stop_tokens=[early], min_tokens=9, repetition_penalty=1.4)
    settings = {"eos_token_id": early, "min_new_tokens": 9, "repetition_penalty": 1.4}
    assert ids_of(trace) == generated_ids(reference_model(tiny_folder), trace.prompt.ids, 40, **settings)
    assert trace.steps[2].stops[early].held_by == "min_tokens"


def test_the_chance_after_sampling_matches_generate(tiny, tiny_folder):
    sampling = {"temperature": 0.6, "top_k": 40, "top_p": 0.9, "min_p": 0.02, "repetition_penalty": 1.3}
    trace = tiny.trace("ab", max_tokens=1, stop_tokens=range(250), seed=1, **sampling)
    inputs = torch.tensor([trace.prompt.ids])
    output = reference_model(tiny_folder).generate(
        inputs, max_new_tokens=1, do_sample=True, output_scores=True, return_dict_in_generate=True, **sampling
    )
    expected = output.scores[0][0].softmax(-1)[:250].tolist()
    stops = trace.steps[0].stops
    assert [stops[n].sampled for n in range(250)] == pytest.approx(expected, abs=1e-4)
    assert {"top_k", "top_p"} <= {score.held_by for score in stops.values() if not score.sampled}


def test_draws_follow_the_probabilities():
    probabilities = torch.zeros(600)
    probabilities[[3, 7, 300, 599]] = torch.tensor([0.1, 0.2, 0.3, 0.4])
    drawn = Counter(_draw(probabilities.expand(8000, -1), [(n % 90, n // 90) for n in range(8000)]))
    shares = {token: times / 8000 for token, times in drawn.items()}
    assert shares == pytest.approx({3: 0.1, 7: 0.2, 300: 0.3, 599: 0.4}, abs=0.02)


def test_a_seed_gives_the_same_trace_among_other_visitors(tiny):
    def run(seed):
        torch.manual_seed(0)
        return tiny.trace("ab", temperature=1, seed=seed, max_tokens=40)

    alone = [run(seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as visitors:
        assert list(visitors.map(run, range(8))) == alone
    assert len({tuple(ids_of(trace)) for trace in alone}) == 8


def test_a_seed_left_out_is_recorded(tiny):
    trace = tiny.trace("ab", temperature=1, max_tokens=20)
    assert tiny.trace("ab", temperature=1, max_tokens=20, seed=trace.sampling.seed) == trace


def test_extending_goes_on_from_the_cache(tiny, forward_passes):
    options = {"temperature": 1, "seed": 3, "stop_tokens": []}
    short = tiny.trace("abcd", max_tokens=10, **options)
    forward_passes.clear()
    assert tiny.extend(short, max_tokens=5).ending.tokens == 5
    assert forward_passes == []
    longer = tiny.extend(short, max_tokens=14)
    assert forward_passes[0] == 1
    assert ids_of(longer) == ids_of(tiny.trace("abcd", max_tokens=14, **options))


def test_a_saved_trace_extends_on_a_fresh_model(tiny, tiny_folder, tmp_path):
    options = {"temperature": 1, "seed": 4, "repetition_penalty": 1.2, "min_tokens": 12}
    tiny.trace("ab", max_tokens=10, **options).save(tmp_path / "run.json")
    longer = inspector.load(tiny_folder).extend(inspector.open_trace(tmp_path / "run.json"), max_tokens=30)
    assert ids_of(longer) == ids_of(tiny.trace("ab", max_tokens=30, **options))


def test_extending_starts_again_when_other_tokens_were_masked(tiny):
    trace = tiny.trace("ab", min_tokens=5, max_tokens=8)
    first = [trace.steps[0].token_id]
    assert (
        tiny.extend(trace, stop_tokens=first).steps
        == tiny.trace("ab", min_tokens=5, max_tokens=8, stop_tokens=first).steps
    )


def test_another_model_cannot_extend_a_trace(tiny, hello):
    with pytest.raises(InspectorError, match="another model"):
        tiny.extend(hello, max_tokens=200)


def test_cancelling_keeps_the_steps_so_far(tiny):
    recording = tiny.start("ab", stop_tokens=[])
    for _ in tiny.backend.generate([recording]):
        if len(recording.steps) == 3:
            break
    assert (recording.trace().ending.reason, recording.trace().ending.tokens) == ("unrecorded", 3)


def test_only_forced_and_suppressed_tokens_of_a_checkpoint_apply(tiny, tmp_path):
    folder = save_tiny_model(tmp_path)
    first = tiny.trace("ab", max_tokens=1).steps[0].token_id
    (folder / "generation_config.json").write_text(
        f'{{"eos_token_id": [2, 9], "do_sample": true, "temperature": 0.6, "suppress_tokens": [{first}]}}'
    )
    model = inspector.load(folder)
    trace = model.trace("ab", max_tokens=10)
    assert ids_of(trace) == generated_ids(reference_model(folder), trace.prompt.ids, 10)
    assert (trace.stop_ids, trace.steps[0].top[0].token_id) == ((2, 9), first)
    assert model.info.recommended == {"temperature": 0.6, "top_k": 50}


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ("é" * 100, {}, "too long: it has 102 tokens.*holds 96"),
        ("a", {"stop_tokens": ["<|im_end|>"]}, "not a token in the vocabulary"),
        ("a", {"stop_tokens": [9999]}, "from 0 to"),
        ("a", {"temperature": -1}, "temperature must be"),
        ("a", {"top_p": float("nan")}, "top_p must be"),
        ("a", {"alternatives": 101}, "alternatives must be"),
        ("a", {"overrun": -1}, "overrun must be"),
        ("a", {"chat": True}, "no chat template"),
    ],
)
def test_bad_requests_are_named(tiny, prompt, options, cause):
    with pytest.raises(InspectorError, match=cause):
        tiny.trace(prompt, **options)
