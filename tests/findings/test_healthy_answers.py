import pytest

import inspector
from tests.findings.everyday_prompts import prompts_of_round
from tests.helpers import FLAN


@pytest.mark.slow
def test_under_one_in_a_hundred_healthy_answers_gets_a_warning(instruct, load):
    prompts = [prompt for n in range(10) for prompt in prompts_of_round(n)]
    batches = inspector.compare([instruct, load(FLAN)], prompts, max_tokens=128).batches
    healthy = [it for batch in batches for it in batch.traces.values() if it.ending.reason == "stop_token"]
    flagged = [it.ending.text for it in healthy if any(found.severity != "note" for found in inspector.diagnose(it))]
    assert len(healthy) >= 200
    assert len(flagged) < len(healthy) / 100, flagged
