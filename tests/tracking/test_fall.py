import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.analysis.tracking.fall import Fall, find_fall


def run(*means):
    return [{answer: mean * (1 - answer / 100) for answer in range(8)} for mean in means]


@pytest.mark.parametrize(
    ("means", "fall"),
    [
        ((0.6, 0.9, 0.7, 0.95), None),
        ((0.004, 0.0001, 0.5, 0.9), None),  # a base model, before it has learned the turn end
        ((0.6, 0.2, 0.01), Fall(0, 1)),
        ((0.001, 0.9, 0.3), Fall(1, 2)),
        ((0.9, 0.75, 0.6, 0.5, 0.4), Fall(0, 4)),  # no one step halves it
        ((0.8, 0.2, 0.45, 0.3), Fall(0, 1)),
        ((0.8, 0.2, 0.9), Fall(0, 1, 2)),
        ((0.8, 0.2, 0.9, 0.1), Fall(2, 3)),
    ],
)
def test_the_stated_rule(means, fall):
    assert find_fall(run(*means)) == fall


def test_one_answer_alone_is_no_fall():
    assert find_fall([{0: 0.9, 1: 0.1, 2: 0.1, 3: 0.1}, {0: 0.0, 1: 0.12, 2: 0.1, 3: 0.11}]) is None


def test_answers_that_one_checkpoint_skipped_are_not_compared():
    assert find_fall([{0: 0.9, 1: 0.9, 2: 0.1, 3: 0.1}, {2: 0.1, 3: 0.1}]) is None


@given(st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=6))
def test_a_run_whose_mean_never_drops_has_no_fall(rows):
    assert find_fall([dict(enumerate(row)) for row in sorted(rows, key=sum)]) is None


def test_a_steady_noisy_run_rarely_sets_it_off():
    chance = random.Random(0)

    def steady_run():
        logits = [chance.gauss(0, 1.5) for _ in range(16)]
        return [{n: 1 / (1 + math.exp(chance.gauss(-it, 1))) for n, it in enumerate(logits)} for _ in range(20)]

    assert sum(find_fall(steady_run()) is not None for _ in range(200)) <= 2
