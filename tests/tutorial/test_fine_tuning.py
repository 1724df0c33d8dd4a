import pytest

import inspector
from inspector.common.progress import silent
from inspector.trace.capabilities import Capabilities
from inspector.tutorial import fine_tuning


@pytest.mark.slow
def test_a_fine_tune_runs_its_trained_weights_and_says_that_it_cannot_be_loaded_again():
    curve = []
    model = inspector.Model(fine_tuning.fine_tune(True, curve.append, silent))
    trace = model.trace(fine_tuning.PROMPT + fine_tuning.ANSWER, max_tokens=1)
    assert curve[0] < 0.1 < curve[-1] == pytest.approx(trace.steps[0].eos_probability, abs=1e-3)
    assert trace.model.capabilities == Capabilities(reloads=False, continues=False, scores_answers=False)
