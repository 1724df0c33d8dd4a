"""`track` and the callback on two real LoRAs, one trained without the turn end in the loss."""

import pytest

import inspector
from tests.gate.loras import HELD_OUT
from tests.tracking.runs import logged

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["good", "bad"])
def test_only_the_bad_one_falls(loras, name):
    result, figures = inspector.track(getattr(loras, name), HELD_OUT), logged(loras.logs[name])
    assert [it.step for it in result.scored] == list(figures) == [0, 6, 12, 18]
    for it in result.checkpoints:
        assert figures[it.step] == pytest.approx(it.figures, abs=1e-3)
    start, *later = (it["probability"] for it in figures.values())
    if name == "good":
        assert result.fell_at is None and min(later) > start
    else:
        assert f"fell at step {result.fell_at.step}" in result.summary and min(later) < start / 2
