import math
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch

import inspector
from inspector import Ending, InspectorError, Reason
from inspector.analysis.answer_lengths import AnswerLengths
from inspector.api.batches import run_batches
from inspector.common.progress import silent
from inspector.trace.batch import BatchRecording
from tests.helpers import ids_of, reference_model, save_tiny_model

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
