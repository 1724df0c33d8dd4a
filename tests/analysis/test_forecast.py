import math
import re
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import Ending, InspectorError, Reason
from inspector.analysis.answer_lengths import AnswerLengths
from inspector.api.batches import run_batches
from inspector.common.progress import silent
from inspector.trace.batch import BatchRecording
from tests.helpers import BASE, ids_of, reference_model, save_tiny_model

EOS_PROBABILITY = 0.2


@pytest.fixture(scope="module")
def geometric(tmp_path_factory):
    """A model that ignores its input and gives EOS the same probability at every step."""
    folder = save_tiny_model(
        tmp_path_factory.mktemp("geometric"), "gpt2", num_hidden_layers=1, tie_word_embeddings=False
    )
    network = reference_model(folder).requires_grad_(False)
    network.transformer.ln_f.weight.zero_()
    network.transformer.ln_f.bias.copy_(torch.eye(64)[0])
    network.lm_head.weight.zero_()
    network.lm_head.weight[2, 0] = math.log((network.config.vocab_size - 1) * EOS_PROBABILITY / (1 - EOS_PROBABILITY))
    network.save_pretrained(folder)
    return inspector.load(folder, device="cpu")


def still_running(length):
    return (1 - EOS_PROBABILITY) ** length


def test_the_known_distribution_is_recovered(geometric):
    forecast = geometric.forecast("a", samples=3000, max_tokens=16, seed=0, alternatives=0)
    assert [point.value for point in forecast.curve] == pytest.approx([still_running(n) for n in range(17)], abs=0.025)
    assert (forecast.limit_for(0.9).tokens, forecast.limit_for(0.95).tokens) == pytest.approx((11, 14), abs=1)
    assert forecast.limit_for(0.99).needs == "longer samples"
    assert forecast.share_cut(17) is None


def test_intervals_cover_at_about_their_stated_rate(geometric):
    forecasts = [geometric.forecast("a", samples=64, max_tokens=24, seed=seed, alternatives=0) for seed in range(150)]
    for length in (2, 6, 12):
        covered = [it.share_cut(length).low <= still_running(length) <= it.share_cut(length).high for it in forecasts]
        assert 0.9 <= sum(covered) / 150 < 1
    limits = [forecast.limit_for(0.9) for forecast in forecasts]
    assert sum(limit.low <= 11 <= (limit.high or math.inf) for limit in limits) / 150 >= 0.92


def endings(reason, *lengths):
    return [Ending(Reason(reason), length, "text") for length in lengths]


def test_a_cut_sample_counts_only_for_as_long_as_it_was_seen():
    forecast = AnswerLengths(endings("stop_token", 1, 3) + endings("unrecorded", 2) + endings("max_tokens", 4))
    assert [point.value for point in forecast.curve] == [1, 0.75, 0.75, 0.375, 0.375]
    assert forecast.summary(9) == "Only 2 of 4 samples finished, too few to name a limit."


def test_a_figure_needs_enough_samples():
    forecast = AnswerLengths(endings("stop_token", *range(1, 65)))
    assert [str(forecast.limit_for(share)) for share in (0.9, 0.95, 0.99)] == [
        "58 (53–63)",
        "61 (58 or more)",
        "unknown: needs 299 samples",
    ]
    assert (forecast.share_cut(48).value, forecast.share_cut(999).value) == pytest.approx((0.25, 0))


def test_growing_equals_asking_for_it_all_at_once(tiny):
    options = {"seed": 1, "stop": ["a", "b"]}
    (batch,) = tiny.forecast(["ab", "cd ef"], samples=7, max_tokens=9, **options).batches
    assert len(batch.traces) == 8
    for change in ({"settings": batch.request.settings.changed(max_tokens=20)}, {"samples": 12}):
        grown = BatchRecording(replace(batch.request, **change), earlier=batch.traces)
        (batch,) = run_batches([grown], lambda *_: nullcontext(tiny), silent)
    at_once = tiny.forecast(["ab", "cd ef"], samples=12, max_tokens=20, **options)
    assert list(map(ids_of, batch.traces.values())) == list(map(ids_of, at_once.traces))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"temperature": 0}, "above 0"),
        ({"samples": 0}, "samples must be"),
        ({"samples": 5000, "max_tokens": 999}, "limit"),
    ],
)
def test_bad_forecasts_are_named(tiny, options, cause):
    with pytest.raises(InspectorError, match=cause):
        tiny.forecast("a", **options)


ENDINGS = st.builds(
    Ending, st.sampled_from(Reason), st.integers(1, 9), st.sampled_from(["", "text", "text"]), st.just("!")
)


@given(st.lists(st.tuples(ENDINGS, st.sampled_from([1, 5, 80])), min_size=1, max_size=4), st.integers(1, 9))
def test_the_sentence_agrees_with_its_figures(groups, limit):
    every = [ending for ending, times in groups for _ in range(times)]
    lengths = AnswerLengths(every)
    sentence = lengths.summary(limit)
    if advice := re.search(r"A max_tokens of (\d+) lets (\d+)%", sentence):
        assert lengths.curve[int(advice[1])].value <= 1 - int(advice[2]) / 100 + 1e-9
        assert len(every) >= 29 and 2 * len(lengths.empty) <= len(every)
    assert bool(lengths.empty) == ("empty" in sentence or "no text" in sentence)
    if lengths.limit_for(0.9).needs == "longer samples":
        assert any(ending.reason in ("max_tokens", "unrecorded") for ending in every)
    assert AnswerLengths(every, is_complete=False).limit_for(0.9).tokens is None


def test_a_stop_sequence_that_empties_every_answer_gets_no_limit(load):
    forecast = load(BASE).forecast("What is the capital of France?", samples=60, stop="\n", top_k=1)
    assert (forecast.limit_for(0.95).tokens, forecast.summary.startswith("60 of 60 samples are empty")) == (None, True)


def test_refused_prompts_are_named_first_and_a_greedy_set_runs_each_prompt_once(tiny):
    forecast = tiny.forecast(["ab", "é" * 200, "cd"], temperature=0, max_tokens=3)
    assert (len(forecast.endings), len(forecast.document()["refused"])) == (2, 1)
    assert re.match(r"Partial result: .* refused 1 of 3 prompts", forecast.summary)


def test_longer_samples_are_not_asked_for_when_the_context_is_what_cut(tiny):
    forecast = tiny.forecast("é" * 90, samples=4, stop_tokens=[])
    assert (forecast.limit_for(0.9).needs, "the context ran out" in forecast.summary) == ("a longer context", True)
