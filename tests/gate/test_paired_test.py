import random
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.analysis.gate.paired_test import DEFAULT_MARGIN, PairedCounts


def share_of(verdict, prompts, worse, better, runs=2_000):
    """How often the verdict comes, when each prompt gets worse or better with these chances."""
    chance = random.Random(0)

    def run():
        draws = [chance.random() for _ in range(prompts)]
        return PairedCounts(prompts, sum(it < worse for it in draws), sum(it > 1 - better for it in draws))

    return sum(run().verdict(DEFAULT_MARGIN) == verdict for _ in range(runs)) / runs


def test_sixteen_alike_prompts_pass_and_fewer_say_how_many_would():
    assert PairedCounts(16, 0, 0).verdict(DEFAULT_MARGIN) == "pass"
    assert PairedCounts(15, 0, 0).verdict(DEFAULT_MARGIN) == "inconclusive"
    assert PairedCounts(3, 0, 0).prompts_to_settle(DEFAULT_MARGIN) == 16


@pytest.mark.parametrize("prompts", [16, 50, 200])
@pytest.mark.parametrize("noise", [0.02, 0.1, 0.25])
def test_an_unchanged_model_fails_under_five_percent_of_the_time(prompts, noise):
    assert share_of("regressed", prompts, noise, noise) < 0.05


@pytest.mark.parametrize("prompts", [16, 50, 200])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_regression_at_the_margin_passes_under_five_percent_of_the_time(prompts, noise):
    assert share_of("pass", prompts, DEFAULT_MARGIN + noise, noise) < 0.05


@pytest.mark.parametrize(("prompts", "fault"), [(16, 0.4), (50, 0.14), (200, 0.04)])
def test_the_size_of_fault_that_the_manual_states_is_caught_nine_times_in_ten(prompts, fault):
    assert share_of("regressed", prompts, fault, 0) >= 0.9


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_p_value_is_the_mid_binomial_tail(worse, better):
    changed = worse + better
    exact = (sum(comb(changed, n) for n in range(worse, changed + 1)) - comb(changed, worse) / 2) / 2**changed
    assert PairedCounts(200, worse, better).p_value == pytest.approx(exact)


def test_undecided_prompts_block_a_pass_and_fail_nothing():
    assert PairedCounts(16, 0, 0, undecided=16).verdict(DEFAULT_MARGIN) == "inconclusive"
